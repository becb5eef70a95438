"""DVC decides what is fresh, so Prefect's cache is off. Stages are not retried: a halt must never be."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from recuse import versioning
from recuse.stages import driver
from recuse.workspace import Workspace
from tasks.keys import hiding_keys


@task(cache_policy=NO_CACHE, task_run_name="version data")
@hiding_keys()
def version_data(workspace: Workspace, profile: str, overrides: dict[str, Any]) -> None:
    driver.select_profile(workspace, profile, overrides)
    driver.sync_data(workspace)


@task(cache_policy=NO_CACHE, task_run_name="{stage}", retries=0)
@hiding_keys()
def run_stage(workspace: Workspace, stage: str) -> None:
    driver.reproduce(workspace, stage)


@task(cache_policy=NO_CACHE, task_run_name="push", retries=2, retry_delay_seconds=5)
@hiding_keys()
def push_results(workspace: Workspace) -> None:
    versioning.push(workspace)
