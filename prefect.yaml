# Deployments for a team's Prefect server: `prefect deploy --all`. On one machine, `recuse serve` needs none of this.
# Every worker must see the workspace at one path, which it has in RECUSE_WORKSPACE.
name: recuse

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $RECUSE_WORKSPACE }}"

definitions:
  on_cpu: &on_cpu
    work_pool: {name: recuse-cpu}
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}

deployments:
  - <<: *on_cpu
    name: team
    entrypoint: flows/pipeline.py:pipeline
    parameters: {profile: default, gpu_deployment: recuse-stage/gpu}
    schedules: [{cron: "0 2 * * *", timezone: UTC}]

  - <<: *on_cpu
    name: team
    entrypoint: flows/refresh.py:refresh
    parameters: {profile: default}
    schedules: [{cron: "0 6 * * *", timezone: UTC}]

  - <<: *on_cpu
    name: team
    entrypoint: flows/audit.py:audit
    parameters: {profile: default}
    schedules: [{cron: "0 7 * * 1", timezone: UTC}]

  # The pipeline starts this for each stage that loads the model.
  - name: gpu
    entrypoint: flows/pools.py:stage
    work_pool: {name: recuse-gpu}
