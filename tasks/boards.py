"""Work on a board that is published. Judging retries its own calls."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from recuse.stages.endings import Ending
from recuse.workspace import Workspace
from tasks.keys import hiding_keys


@task(cache_policy=NO_CACHE, task_run_name="refresh")
@hiding_keys()
def refresh_board(workspace: Workspace, profile: str) -> Ending:
    from recuse.stages.refresh import refresh

    return refresh(workspace, profile)


@task(cache_policy=NO_CACHE, task_run_name="audit")
@hiding_keys()
def audit_judges(workspace: Workspace, profile: str) -> Ending:
    from recuse.stages.judge_audit import audit

    return audit(workspace, profile)
