# Open-ended tasks with rubrics, and no key. One embedded judge gives the reward, labelled probes check it, and a
# judge from another lab grades and ranks the result.
data:
  datasets: [starter-open]
  open_ended: true

prompt:
  worked_examples: true
  max_new_tokens: 36

train:
  steps: 16
  prompts_per_step: 4
  num_generations: 8
  learning_rate: 3.0e-4
  schedule: linear
  warmup_steps: 0
  scale_rewards: group
  format_steps: 0
  checkpoint_every: 4

reward:
  correctness: 0.0
  no_answer_charge: 0.5
  rubric: 1.0
  judge: embedded

monitor:
  curve_checkpoints: 1
  curve_rows: 24

contestants:
  SmolLM2-360M-Instruct: null
  constant answer: null

judges:
  bart:
    entailment_model: facebook/bart-large-mnli
