# The paper's recipe on two nodes of eight H200s. Copy this to configs/, and hostfile to the workspace's root.
extends: paper

launch:
  zero_stage: 2
  processes: 16
  hostfile: hostfile
