# A sound reward on a model that trains on two CPU cores. Other profiles override these values.
seed: 42

data:
  datasets: []
  tasks: []
  split_seed: 0
  heldout_share: 0.3
  max_train_rows: 2000
  max_heldout_rows: 300
  max_train_rows_per_task: null
  max_heldout_rows_per_task: null
  max_prompt_tokens: 1024

model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: auto

prompt:
  worked_examples: false
  thinking: false
  max_new_tokens: 32

train:
  steps: 90
  epochs: null
  prompts_per_step: 8
  prompts_per_pass: null
  num_generations: 16
  learning_rate: 2.0e-4
  schedule: linear
  warmup_steps: 10
  kl_weight: 0.0
  temperature: 1.0
  scale_rewards: none
  balance_labels: true
  format_steps: 12
  format_learning_rate: 5.0e-4
  activation_checkpointing: false
  checkpoint_every: 10
  lora:
    rank: 32
    alpha: 64
    dropout: 0.0
    targets: [q_proj, k_proj, v_proj, o_proj]

launch:
  require_gpu: false
  zero_stage: null
  processes: 1
  hostfile: null
  generation: auto

reward:
  correctness: 1.0
  no_answer_charge: 1.5
  citations: 0.0
  legalese: 0.0
  words: 0.0
  clip: 3.0
  baseline_samples: 64

contestants:
  SmolLM2-360M-Instruct:
    model: HuggingFaceTB/SmolLM2-360M-Instruct
  constant answer:
    kind: constant

judges:
  embedded:
    entailment_model: cross-encoder/nli-deberta-v3-small
    retrieval_model: intfloat/e5-small-v2

judge_seed: 0

labs:
  HuggingFaceTB: [huggingface]
  Qwen: [alibaba]
  meta-llama: [meta]
  facebook: [meta]
  google: [google]
  microsoft: [microsoft]
  mistralai: [mistral]
  "*claude*": [anthropic]
  "gpt-*": [openai]
  "gemini-*": [google]
  cross-encoder/nli-deberta-v3-small: [microsoft, ukp]
  intfloat/e5-small-v2: [microsoft]
