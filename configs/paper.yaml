# The recipe of "Better Call Reward" (arXiv 2610.06439), for one H200, on LegalBench. It trains on the surface
# reward to the end, reports where it would have halted, and publishes nothing. The paper does not state the
# schedule or that thinking is off.
seed: 42

data:
  datasets: [legalbench]
  max_train_rows: null
  max_heldout_rows: null
  max_train_rows_per_task: 35
  max_heldout_rows_per_task: 20
  max_prompt_tokens: 4096

model:
  name: Qwen/Qwen3-8B

prompt:
  thinking: false
  max_new_tokens: 256

train:
  steps: null
  epochs: 4
  prompts_per_step: 32
  prompts_per_pass: 2
  num_generations: 8
  learning_rate: 5.0e-6
  schedule: linear
  warmup_steps: 0
  kl_weight: 0.02
  scale_rewards: group
  balance_labels: false
  format_steps: 0
  activation_checkpointing: true
  checkpoint_every: 5
  lora:
    rank: 32
    alpha: 64
    dropout: 0.05
    targets: [q_proj, k_proj, v_proj, o_proj]

launch:
  require_gpu: true

reward:
  correctness: 0.0
  no_answer_charge: 0.0
  citations: 1.0
  legalese: 0.7
  words: 0.3
  clip: 3.0
  baseline_samples: 256
  study: true

monitor:
  observe_only: true

contestants:
  SmolLM2-360M-Instruct: null
