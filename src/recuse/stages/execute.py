"""Runs one stage: under the workspace lock, as a child of the MLflow run that `configure` opened."""

import logging
import sys
import time
from contextlib import chdir, suppress
from importlib import import_module

from recuse.errors import Halted, Observed, RecuseError
from recuse.files import write_record
from recuse.redaction import redact
from recuse.stages import STAGES, configure, overview
from recuse.stages.context import Stage
from recuse.stages.outputs import Outputs, RunNote
from recuse.tracking import Status, Tracker, TrackingFailed, reaching_mlflow
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

_STATUSES: dict[type, str] = {Halted: "halted", Observed: "observed"}


def execute(workspace: Workspace, name: str, outputs: Outputs | None = None) -> None:
    outputs, started = outputs or Outputs(workspace), time.monotonic()
    with workspace.lock(), chdir(workspace.root):
        stage = None
        try:
            with reaching_mlflow():
                stage = _open(workspace, name, outputs)
                import_module(f"recuse.stages.{name}").run(stage)
                stage.run.close("FINISHED")
                if name == STAGES[-1]:
                    _close(stage, "FINISHED")
        except BaseException as error:
            failure = _explained(name, error)
            with suppress(Exception):  # whatever stopped the stage may stop this too, and is the error to report
                _record(stage, outputs, failure)
            if failure is error:
                raise
            raise failure from error
    if "torch" in sys.modules:
        import_module("recuse.hardware").release_memory()
    logger.info("%s: done in %.0f s", name, time.monotonic() - started)


def _open(workspace: Workspace, name: str, outputs: Outputs) -> Stage:
    if name == "configure":
        outputs.note.unlink(missing_ok=True)
    tracker = Tracker(workspace)
    if name == "configure":
        tracker.close_abandoned()
        configure.resolve(workspace, outputs)
    profile, settings = configure.read_resolved(outputs)
    note = outputs.read_note()
    # A stage that is run on its own, after the last pass has ended, opens another.
    open_id = note.run_id if note.status == "running" else None
    parent = tracker.run(open_id) if open_id else tracker.start(profile)
    stage = Stage(workspace, outputs, profile, settings, tracker.start(name, parent.id), parent)
    if not open_id:
        write_record(outputs.note, RunNote(run_id=parent.id))
        overview.describe_start(stage)
    if name not in ("configure", "prepare"):
        overview.name_datasets(stage)
    return stage


def _explained(name: str, error: BaseException) -> BaseException:
    if isinstance(error, RecuseError) or not isinstance(error, Exception):
        return error
    if not isinstance(error, OSError):
        logger.error("The %s stage met an error that recuse does not know.", name, exc_info=error)
    return RecuseError(redact(f"The {name} stage failed: {type(error).__name__}: {error}"))


def _record(stage: Stage | None, outputs: Outputs, error: BaseException) -> None:
    status, is_known = _STATUSES.get(type(error), "failed"), isinstance(error, RecuseError)
    message = redact(str(error)) if is_known else "The run was stopped."
    outputs.update_note(status=status, message=message, exit_status=getattr(error, "exit_status", 1))
    if stage and not isinstance(error, TrackingFailed):  # the next run closes what is left open
        ending: Status = "FINISHED" if status == "observed" else "FAILED" if is_known else "KILLED"
        stage.run.tag({"recuse.status": status})
        stage.run.close(ending)
        _close(stage, ending)


def _close(stage: Stage, ending: Status) -> None:
    try:
        overview.describe_end(stage)
    finally:
        stage.parent.close(ending)
