"""What every run does in Prefect: it takes its turn, loads its keys, and tells how it ended."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import State
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block
from prefect.blocks.system import Secret
from prefect.events import emit_event
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Completed, Failed

from recuse.config.operations import OperationsSettings
from recuse.errors import BadInput
from recuse.profiles import load_settings
from recuse.redaction import redact
from recuse.stages.endings import Ending
from recuse.workspace import Workspace

logger = logging.getLogger("recuse")

_STATES = {"Halted": Failed, "Flagged": Failed, "Held": Cancelled}


def is_deployed() -> bool:
    return bool(deployment.id)


@contextmanager
def turn(workspace: Workspace, profile: str, overrides: dict[str, Any] | None = None) -> Iterator[OperationsSettings]:
    """A deployment's run waits for the workspace. Its failure is notified without the error, which can quote data."""
    operations = load_settings(workspace.configs, profile, overrides).operations
    redact_logs()
    try:
        with workspace.lock(wait=is_deployed()):
            load_keys(operations)
            yield operations
    except Exception:
        if is_deployed():
            _notify(operations, f"{flow_run.flow_name}: {profile} failed", "The run's page has the cause.")
        raise


def redact_logs() -> None:
    for handler in logger.handlers:
        handler.addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True


def load_keys(operations: OperationsSettings) -> None:
    """The environment comes first."""
    for variable, name in operations.secrets.items():
        if not os.environ.get(variable):
            try:
                secret: Any = Secret.load(name)
            except ValueError:
                # The name is left out, in case it is the key itself.
                raise BadInput(f"operations.secrets.{variable}: Prefect has no secret of that name.") from None
            os.environ[variable] = str(secret.get())


def conclude(ending: Ending, profile: str, operations: OperationsSettings) -> State[Any]:
    """The run's last state, with a report, an event and, where someone must act, notifications."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{flow_run.flow_name} {profile} {ending.name}".lower())
    create_markdown_artifact(f"## {ending.name}\n\n{ending.report}", key)
    resource = {"prefect.resource.id": f"recuse.profile.{profile}", "prefect.resource.name": profile}
    emit_event(f"recuse.{ending.name.lower()}", resource, payload=ending.facts)
    if ending.needs_attention:
        _notify(operations, f"{flow_run.flow_name}: {profile} is {ending.name.lower()}", ending.message)
    return _STATES.get(ending.name, Completed)(name=ending.name, message=ending.message)


def _notify(operations: OperationsSettings, subject: str, body: str) -> None:
    for slug in operations.notify:
        try:
            block: Any = Block.load(slug)
            with block.raise_on_failure():
                block.notify("\n".join(filter(None, [body, flow_run.ui_url])), subject)
        except Exception as error:  # its message can hold a webhook's secret address
            logger.error("operations.notify: %s was not notified (%s). Check that block.", slug, type(error).__name__)
