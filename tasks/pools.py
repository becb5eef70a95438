"""Sends a stage to another work pool. DVC stays on this machine, and sends nothing that is up to date."""

import logging
import time
from functools import partial
from typing import Any

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled

from recuse import versioning
from recuse.errors import BadInput, RecuseError
from recuse.stages import handover
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace
from tasks.keys import hiding_keys

logger = logging.getLogger("recuse")

SILENT_SECONDS = 60
"""Prefect shows a run as running for good when its machine is lost, so the stage's lock is watched too."""


@task(cache_policy=NO_CACHE, task_run_name="{stage}", retries=0)
@hiding_keys()
def send_stage(workspace: Workspace, stage: str, deployment: str) -> None:
    versioning.reproduce(workspace, stage, partial(_run_there, workspace, stage, deployment))


def _run_there(workspace: Workspace, stage: str, deployment: str) -> None:
    parameters = {"name": stage, "run_id": Outputs(workspace).read_note().run_id}
    try:
        run: Any = run_deployment(deployment, parameters=parameters, timeout=0)
    except (ObjectNotFound, ValueError):
        raise BadInput(f"Prefect has no deployment {deployment!r}. Run `prefect deploy --all`.") from None
    logger.info("%s: sent to %s, and waits for a worker of its pool", stage, deployment)
    with get_client(sync_client=True) as client:
        seen = time.monotonic()
        try:
            while not run.state.is_final():
                time.sleep(handover.POLL_SECONDS)
                run = client.read_flow_run(run.id)
                if not run.state.is_running() or handover.is_at_work(workspace):
                    seen = time.monotonic()
                elif time.monotonic() - seen > SILENT_SECONDS:
                    raise RecuseError(f"The worker that had {stage} is gone. Run again to resume.")
        finally:
            if not run.state.is_final():
                client.set_flow_run_state(run.id, Cancelled(message="No run waits for it any more."), force=True)
    if not run.state.is_completed():
        raise handover.failure(workspace, f"{stage} did not finish on {deployment}: {run.state.message}")
