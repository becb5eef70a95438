"""What an orchestrator calls to take a workspace through the pipeline."""

from typing import Any

from recuse import versioning
from recuse.data.catalog import Catalog
from recuse.errors import BadInput, Halted, RecuseError
from recuse.judging.recusal import Bench
from recuse.profiles import load_settings, write_params
from recuse.redaction import redact
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace


def select_profile(workspace: Workspace, profile: str, overrides: dict[str, Any]) -> None:
    """Bad settings leave `params.yaml` as it was."""
    Bench(load_settings(workspace.configs, profile, overrides))
    with workspace.lock():
        write_params(workspace.root, profile, overrides)
        Outputs(workspace).note.unlink(missing_ok=True)


def sync_data(workspace: Workspace) -> None:
    try:
        Catalog(workspace).sync()
    except RecuseError as error:
        Outputs(workspace).update_note(status="failed", message=redact(str(error)), exit_status=error.exit_status)
        raise


def reproduce(workspace: Workspace, stage: str) -> None:
    """Raises what the stage raised, also where `dvc.yaml` gives it a process of its own."""
    from recuse.stages.execute import execute

    try:
        versioning.reproduce(workspace, stage, lambda: execute(workspace, stage))
    except RecuseError as error:
        note = Outputs(workspace).read_note()
        if type(error) is not RecuseError or not note.message:
            raise
        kind = {kind.exit_status: kind for kind in (BadInput, Halted)}.get(note.exit_status, RecuseError)
        raise kind(note.message) from error
