"""The whole pipeline. DVC skips each stage that is up to date."""

from typing import Any

from prefect import flow

from recuse.errors import Halted
from recuse.stages import STAGES
from recuse.workspace import Workspace
from tasks.pipeline import push_results, run_stage, version_data


@flow(name="recuse", flow_run_name="{profile}", persist_result=False)
def pipeline(profile: str = "default", overrides: dict[str, Any] | None = None) -> None:
    workspace = Workspace.find()
    with workspace.lock():
        version_data(workspace, profile, overrides or {})
        try:
            for stage in STAGES:
                run_stage(workspace, stage)
        except Halted:
            push_results(workspace)  # so that other clones get the halt
            raise
        push_results(workspace)
