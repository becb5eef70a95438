"""Work on a board that is published. Judging retries its own calls."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from recuse.stages.endings import Ending
from recuse.workspace import Workspace


@task(cache_policy=NO_CACHE, task_run_name="refresh")
def refresh_board(workspace: Workspace, profile: str) -> Ending:
    from recuse.stages.refresh import refresh

    return refresh(workspace, profile)


@task(cache_policy=NO_CACHE, task_run_name="audit")
def audit_judges(workspace: Workspace, profile: str) -> Ending:
    from recuse.stages.judge_audit import audit

    return audit(workspace, profile)
