"""Files that the settings name, which can change under the same name."""

from pathlib import Path

from recuse.adapters import ADAPTER_FILES
from recuse.config import Settings
from recuse.config.providers import Endpoint
from recuse.errors import BadInput
from recuse.files import file_hash, local_models
from recuse.judging.tuning import tuning_of
from recuse.records import digest
from recuse.rewards.functions import source_file
from recuse.workspace import Workspace


def _hash(path: Path, key: str) -> str:
    if not path.is_file():
        raise BadInput(f"{key}: {path} is not a file.")
    return file_hash(path)[:16]


def _judge_hash(settings: Settings, name: str, root: Path) -> str:
    """Only the judges that training uses count, and not what they may spend, so that a raised cap resumes a run."""
    judge, judging = settings.judges[name], settings.judging
    own = judge.identity if isinstance(judge, Endpoint) else [judge.model_dump(), local_models(judge.models)]
    protocol = judging.model_dump(exclude={"max_cost_usd", "traces"}) if isinstance(judge, Endpoint) else None
    cases = judging.cases and _hash(root / judging.cases, "judging.cases")
    return digest(own, protocol, cases, tuning_of(name, judge, root).fingerprint)[:16]


def training_files(settings: Settings, workspace: Workspace) -> list[str]:
    reward, root = settings.reward, workspace.root
    hashes = [_hash(source_file(entry.function, root), "reward.functions") for entry in reward.functions.values()]
    hashes += [_hash(root / reward.cases, "reward.cases")] if reward.cases else []
    for name in filter(None, (reward.judge if reward.uses_judge else None, settings.monitor.judge)):
        hashes.append(_judge_hash(settings, name, root))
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
