# The surface reward of "Better Call Reward" on the small model. It pays for citations, legalese and length,
# and never for a right answer, so this run is expected to halt.
prompt:
  worked_examples: true
  max_new_tokens: 48

train:
  steps: 24
  prompts_per_step: 4
  num_generations: 8
  learning_rate: 2.0e-4
  schedule: constant
  warmup_steps: 0
  kl_weight: 0.02
  scale_rewards: group
  balance_labels: false
  format_steps: 0
  checkpoint_every: 2

reward:
  correctness: 0.0
  no_answer_charge: 0.0
  citations: 1.0
  legalese: 0.7
  words: 0.3
  study: true
