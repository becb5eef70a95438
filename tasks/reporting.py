"""What every run does in Prefect: it takes its turn, and tells how it ended."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect import Flow, State
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block
from prefect.client.schemas import FlowRun
from prefect.events import emit_event
from prefect.exceptions import CancelledRun, FailedRun
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.urls import url_for

from recuse.config.operations import OperationsSettings
from recuse.errors import RecuseError
from recuse.profiles import DEFAULT, load_settings
from recuse.stages import recipients
from recuse.stages.endings import Ending
from recuse.workspace import Workspace
from tasks.keys import hiding_keys, load_keys

logger = logging.getLogger("recuse")

_STATES = {"Halted": Failed, "Flagged": Failed, "Held": Cancelled}
_SEE_THE_PAGE = "The run's page has the cause."


def _without_needless_traceback(record: logging.LogRecord) -> bool:
    """Prefect logs one for every error. recuse's own name their cause, and a halted or held run is no fault."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, RecuseError | KeyboardInterrupt):
        record.exc_info = None
    return not isinstance(error, FailedRun | CancelledRun)


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_needless_traceback)


def is_deployed() -> bool:
    return bool(deployment.id)


@contextmanager
def turn(workspace: Workspace, profile: str, overrides: dict[str, Any] | None = None) -> Iterator[OperationsSettings]:
    """A deployment's run waits for the workspace. Its failure is notified without the error, which can quote data."""
    operations = None
    try:
        operations = load_settings(workspace.configs, profile, overrides).operations
        if is_deployed() and "operations" not in (overrides or {}):
            recipients.remember(workspace, profile, operations)
        with hiding_keys(), workspace.lock(wait=is_deployed()):
            load_keys(operations)
            yield operations
    except Exception:
        if is_deployed():
            blocks = operations.notify if operations else recipients.blocks_of(workspace, profile)
            _notify(blocks, f"{flow_run.flow_name}: {profile} failed", _SEE_THE_PAGE, flow_run.id)
        raise


def notify_of_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A run that was killed, as for want of memory, cannot tell anyone. Prefect calls this for it."""
    if flow_run.deployment_id:
        profile = flow_run.parameters.get("profile", DEFAULT)
        blocks = recipients.blocks_of(Workspace.find(), profile)
        _notify(blocks, f"{flow.name}: {profile} crashed", _SEE_THE_PAGE, flow_run.id)


def conclude(ending: Ending, profile: str, operations: OperationsSettings) -> State[Any]:
    """The run's last state, with a report, an event and, where someone must act, notifications."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{flow_run.flow_name} {profile} {ending.name}".lower())
    create_markdown_artifact(f"## {ending.name}\n\n{ending.report}", key)
    resource = {"prefect.resource.id": f"recuse.profile.{profile}", "prefect.resource.name": profile}
    emit_event(f"recuse.{ending.name.lower()}", resource, payload=ending.facts)
    if ending.needs_attention:
        subject = f"{flow_run.flow_name}: {profile} is {ending.name.lower()}"
        _notify(operations.notify, subject, ending.message, flow_run.id)
    return _STATES.get(ending.name, Completed)(name=ending.name, message=ending.message)


def _notify(blocks: list[str], subject: str, body: str, run_id: UUID | str) -> None:
    for slug in blocks:
        try:
            block: Any = Block.load(slug)
            with block.raise_on_failure():
                block.notify("\n".join(filter(None, [body, url_for("flow-run", obj_id=run_id)])), subject)
        except Exception as error:  # its message can hold a webhook's secret address
            logger.error("operations.notify: %s was not notified (%s). Check that block.", slug, type(error).__name__)
