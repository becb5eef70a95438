"""Files that the settings name, which can change under the same name."""

import hashlib
from pathlib import Path

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import local_models
from recuse.rewards.functions import source_file
from recuse.training.job import ADAPTER_FILES
from recuse.workspace import Workspace


def _hash(path: Path, key: str) -> str:
    if not path.is_file():
        raise BadInput(f"{key}: {path} is not a file.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def training_files(settings: Settings, workspace: Workspace) -> list[str]:
    reward, root = settings.reward, workspace.root
    hashes = [_hash(source_file(entry.function, root), "reward.functions") for entry in reward.functions.values()]
    hashes += [_hash(root / reward.cases, "reward.cases")] if reward.cases else []
    # What a halt kept never changes, and a clone that only pulls the results does not have it.
    if settings.train.init_from and not (start := _start(settings, workspace)).is_relative_to(workspace.halted):
        hashes += local_models([str(start)])
    return hashes


def _start(settings: Settings, workspace: Workspace) -> Path:
    return workspace.state.parent / str(settings.train.init_from)


def start_adapter(settings: Settings, workspace: Workspace) -> Path | None:
    if not settings.train.init_from:
        return None
    folder = _start(settings, workspace)
    if missing := [name for name in ADAPTER_FILES if not (folder / name).is_file()]:
        raise BadInput(f"train.init_from: {folder} has no {missing[0]}. `recuse status` names each halt's checkpoint.")
    return folder
