"""Runs one stage: under the workspace lock, as a child of the MLflow run that `configure` opened."""

import logging
import time
from importlib import import_module

from recuse.errors import Halted, Observed, RecuseError
from recuse.stages import configure
from recuse.stages.context import Stage
from recuse.stages.outputs import Outputs
from recuse.tracking import Run, Status, Tracker
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

_STATUSES: dict[type, str] = {Halted: "halted", Observed: "observed"}
_ENDINGS: dict[type, Status] = {KeyboardInterrupt: "KILLED", Observed: "FINISHED"}


def execute(workspace: Workspace, name: str) -> None:
    outputs, started = Outputs(workspace), time.monotonic()
    with workspace.lock():
        open_runs: list[Run] = []
        try:
            tracker = Tracker(workspace)
            if name == "configure":
                outputs.note.unlink(missing_ok=True)
                tracker.close_abandoned()
                configure.resolve(workspace, outputs)
            profile, settings = configure.read_resolved(outputs)
            parent = _parent(tracker, outputs, profile)
            child = tracker.start(name, parent.id)
            open_runs += [child, parent]
            import_module(f"recuse.stages.{name}").run(Stage(workspace, outputs, profile, settings, child, parent))
        except BaseException as error:
            outputs.update_note(
                status=_STATUSES.get(type(error), "failed"),
                message=str(error) if isinstance(error, RecuseError) else f"The {name} stage failed: {error!r}",
                exit_status=error.exit_status if isinstance(error, RecuseError) else 1,
            )
            for run in open_runs:
                run.tag({"recuse.status": outputs.read_note().status})
                run.close(_ENDINGS.get(type(error), "FAILED"))
            raise
        child.close("FINISHED")
    logger.info("%s: done in %.0f s", name, time.monotonic() - started)


def _parent(tracker: Tracker, outputs: Outputs, profile: str) -> Run:
    """The open parent run. A stage that is run on its own, after that has closed, opens another."""
    note = outputs.read_note()
    if note.run_id and note.status == "running":
        return tracker.run(note.run_id)
    parent = tracker.start(profile)
    outputs.note.unlink(missing_ok=True)
    outputs.update_note(run_id=parent.id)
    return parent
