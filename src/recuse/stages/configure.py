"""Resolves `params.yaml` into `settings.yaml`, whose sections the other stages depend on."""

import yaml

from recuse import versioning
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
    Bench(settings)  # a match-up with no free judge should stop the run before it trains
    code = {stage: code_hash(stage) for stage in STAGES}
    others = [contestant.model for contestant in settings.contestants.values()]
    others += [name for judge in settings.judges.values() for name in judge.models]
    folders: dict[str, object] = {"base": local_models([settings.model.name]), "others": local_models(others)}
    folders |= judging_inputs(settings, workspace.root)
    resolved = {"profile": profile, **settings.model_dump(), "code": code, "folders": folders}
    resolved["training_files"] = training_files(settings, workspace)
    write_text(outputs.settings, _HEADER + yaml.safe_dump(resolved, sort_keys=False))


def read_resolved(outputs: Outputs) -> tuple[str, Settings]:
    if not outputs.settings.exists():
        raise BadInput("There is no settings.yaml. Run the configure stage first.")
    resolved = yaml.safe_load(outputs.settings.read_bytes())
    del resolved["code"], resolved["folders"], resolved["training_files"]
    return resolved.pop("profile"), Settings.model_validate(resolved)


def run(stage: Stage) -> None:
    stage.parent.log_params({"profile": stage.profile, **stage.settings.model_dump()})
    stage.parent.tag(
        {
            "recuse.profile": stage.profile,
            "recuse.data_hash": versioning.data_hash(stage.workspace),
            "mlflow.source.git.commit": versioning.git_commit(stage.workspace),
        }
    )
    stage.parent.attach(stage.outputs.settings)
