"""A stage that one machine runs for another, which holds the workspace. Each notices when the other has died."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from recuse.errors import BadInput, Halted, RecuseError
from recuse.stages import STAGES
from recuse.stages.outputs import Outputs
from recuse.workspace import LOCK_VARIABLE, Workspace

logger = logging.getLogger(__name__)

GPU_STAGES = ("prepare", "evaluate", "train", "diagnose")
"""Those that load the model. `prepare` checks that it fits the devices."""
POLL_SECONDS = 1.0


def is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _stage_lock(workspace: Workspace) -> Path:
    return workspace.state / "stage.lock"


def is_at_work(workspace: Workspace) -> bool:
    return is_held(_stage_lock(workspace))


def _is_awaited(workspace: Workspace, run_id: str) -> bool:
    return Outputs(workspace).read_note().run_id == run_id and is_held(workspace.lock_file)


@contextmanager
def on_behalf(workspace: Workspace, stage: str, run_id: str) -> Iterator[None]:
    """Works under the lock of the run that asked, and stops this process if that run ends."""
    if stage not in STAGES:
        raise BadInput(f"There is no stage {stage!r}. There are: {', '.join(STAGES)}.")
    done = threading.Event()

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            if not _is_awaited(workspace, run_id):
                logger.error("The run that asked for %s has ended, so this stops too.", stage)
                return os.kill(os.getpid(), signal.SIGTERM)
        return None

    with FileLock(_stage_lock(workspace)):
        if not _is_awaited(workspace, run_id):
            raise RecuseError(
                f"No run in {workspace.root} waits for {stage}. It has ended, or the workers do not share one "
                "workspace on a file system with locks."
            )
        os.environ[LOCK_VARIABLE] = str(workspace.lock_file)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            del os.environ[LOCK_VARIABLE]


def failure(workspace: Workspace, otherwise: str) -> RecuseError:
    """What the stage raised on the other machine."""
    note = Outputs(workspace).read_note()
    kind = {kind.exit_status: kind for kind in (BadInput, Halted)}.get(note.exit_status, RecuseError)
    return kind(note.message or otherwise)
