"""Whom a profile last asked to have notified, for when it can no longer be read."""

from pathlib import Path
from urllib.parse import quote

from recuse.config.operations import OperationsSettings
from recuse.errors import BadInput
from recuse.files import write_text
from recuse.profiles import load_settings
from recuse.workspace import Workspace


def _file(workspace: Workspace, profile: str) -> Path:
    return workspace.state / "notify" / f"{quote(profile, safe='')}.txt"


def remember(workspace: Workspace, profile: str, operations: OperationsSettings) -> None:
    write_text(_file(workspace, profile), "\n".join(operations.notify))


def blocks_of(workspace: Workspace, profile: str) -> list[str]:
    try:
        return load_settings(workspace.configs, profile).operations.notify
    except (BadInput, OSError):
        path = _file(workspace, profile)
        return path.read_text(encoding="utf-8").split() if path.exists() else []
