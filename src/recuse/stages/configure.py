"""Resolves `params.yaml` into `settings.yaml`, whose sections the other stages depend on."""

from pathlib import Path

import yaml

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import local_models, write_text
from recuse.judging.fingerprints import judging_inputs
from recuse.judging.recusal import Bench
from recuse.profiles import load_settings, read_params
from recuse.stages import STAGES
from recuse.stages.code import code_hash
from recuse.stages.context import Stage
from recuse.stages.inputs import training_files
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace

_HEADER = "# Written by the configure stage. Edit configs/ or params.yaml, not this file.\n"


def resolve(workspace: Workspace, outputs: Outputs) -> None:
    profile, overrides = read_params(workspace.root)
    settings = load_settings(workspace.configs, profile, overrides)
    write_resolved(workspace, outputs.settings, profile, settings, training_files(settings, workspace))


def write_resolved(workspace: Workspace, path: Path, profile: str, settings: Settings, files: list[str]) -> None:
    Bench(settings)  # a match-up with no free judge should stop the run before it trains
    code = {stage: code_hash(stage) for stage in STAGES}
    others = [contestant.model for contestant in settings.contestants.values()]
    others += [name for judge in settings.judges.values() for name in judge.models]
    folders: dict[str, object] = {"base": local_models([settings.model.name]), "others": local_models(others)}
    folders |= judging_inputs(settings, workspace.root)
    resolved = {"profile": profile, **settings.model_dump(), "code": code, "folders": folders}
    resolved["training_files"] = files
    write_text(path, _HEADER + yaml.safe_dump(resolved, sort_keys=False))


def read_resolved(outputs: Outputs) -> tuple[str, Settings]:
    if not outputs.settings.exists():
        raise BadInput("There is no settings.yaml. Run the configure stage first.")
    return read_settings(outputs.settings)


def read_settings(path: Path) -> tuple[str, Settings]:
    resolved = yaml.safe_load(path.read_bytes())
    del resolved["code"], resolved["folders"], resolved["training_files"]
    return resolved.pop("profile"), Settings.model_validate(resolved)


def run(stage: Stage) -> None:
    """The work is done by then, since a stage is given its settings."""
    stage.parent.attach(stage.outputs.settings)
