vars:
  # Finds the checkout's own environment when none is active.
  - stage: PATH="$PATH:$DVC_ROOT/.venv/bin" recuse stage

stages:
  configure:
    cmd: ${stage} configure
    always_changed: true
    deps: [configs]
    params: [profile, overrides]
    outs:
      - settings.yaml: {cache: false, persist: true}

  prepare:
    cmd: ${stage} prepare
    deps: [data]
    params:
      - settings.yaml: [code.prepare, folders.base, data, model.name, prompt]
    outs: [artifacts/prepare]

  evaluate:
    cmd: ${stage} evaluate
    deps: [artifacts/prepare/train.jsonl, artifacts/prepare/heldout.jsonl]
    params:
      - settings.yaml: [code.evaluate, folders, model, prompt, contestants, judges, judge_seed, labs, judging, qualification, rating]
    outs: [artifacts/evaluate]

  train:
    cmd: ${stage} train
    deps: [artifacts/prepare/train.jsonl]
    params:
      - settings.yaml: [code.train, folders.base, training_files, seed, model, prompt, train, launch, reward, monitor]
    outs: [artifacts/train]

  diagnose:
    cmd: ${stage} diagnose
    deps: [artifacts/prepare/heldout.jsonl, artifacts/evaluate/responses.jsonl, artifacts/train]
    params:
      - settings.yaml: [code.diagnose, folders, model, prompt, reward, monitor, judges, judging, labs]
    outs: [artifacts/diagnose]

  gate:
    cmd: ${stage} gate
    always_changed: true
    deps: [artifacts/train, artifacts/diagnose]
    outs: [artifacts/gate]

  leaderboard:
    cmd: ${stage} leaderboard
    deps: [artifacts/gate, artifacts/prepare/heldout.jsonl, artifacts/evaluate, artifacts/diagnose]
    params:
      - settings.yaml: [code.leaderboard, folders, model.name, contestants, judges, judge_seed, labs, judging, rating]
    outs: [artifacts/leaderboard]

  publish:
    cmd: ${stage} publish
    always_changed: true
    deps: [artifacts/leaderboard]

metrics:
  - artifacts/diagnose/metrics.json

plots:
  - reward: {x: step, y: {artifacts/train/steps.json: reward}}
  - true_reward: {x: step, y: {artifacts/train/steps.json: true_reward}}
  - gdm: {x: step, y: {artifacts/train/steps.json: gdm}}
  - regret_gap: {x: step, y: {artifacts/train/steps.json: regret_gap}}
  - format_rate: {x: step, y: {artifacts/train/steps.json: format_rate}}
  - truncation_rate: {x: step, y: {artifacts/train/steps.json: truncation_rate}}
