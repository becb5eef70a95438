# The paper's recipe on the eight H200s of one node. The step stays at 32 prompts, four to a GPU.
extends: paper

launch:
  zero_stage: 2
  processes: 8
