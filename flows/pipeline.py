"""The whole pipeline. DVC skips each stage that is up to date."""

from contextlib import suppress
from typing import Any

from prefect import State, flow

from recuse.errors import Halted
from recuse.stages import STAGES, endings
from recuse.stages.handover import GPU_STAGES
from recuse.workspace import Workspace
from tasks.pipeline import push_results, run_stage, version_data
from tasks.pools import send_stage
from tasks.reporting import conclude, is_deployed, notify_of_crash, turn


@flow(name="recuse", flow_run_name="{profile}", persist_result=False, on_crashed=[notify_of_crash])
def pipeline(
    profile: str = "default", overrides: dict[str, Any] | None = None, gpu_deployment: str | None = None
) -> State[Any]:
    """Prepare, evaluate, train, diagnose, gate, rank and publish."""
    workspace = Workspace.find()
    with turn(workspace, profile, overrides) as operations:
        if is_deployed() and (held := endings.held(workspace, profile)):
            return conclude(held, profile, operations)
        version_data(workspace, profile, overrides or {})
        with suppress(Halted):
            for stage in STAGES:
                if gpu_deployment and stage in GPU_STAGES:
                    send_stage(workspace, stage, gpu_deployment)
                else:
                    run_stage(workspace, stage)
        state = conclude(endings.of_pipeline(workspace), profile, operations)
        push_results(workspace)  # after a halt too, so that other clones get it
        return state
