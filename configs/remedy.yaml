# Two remedies that "Better Call Reward" proposes, on top of its surface reward: the true reward at weight 1, and a
# charge of 0.5 for no answer. The surface terms can outweigh both, so this run is expected to halt.
extends: surface

train:
  steps: 48

reward:
  correctness: 1.0
  no_answer_charge: 0.5
