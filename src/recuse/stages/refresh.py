"""Ranks the published checkpoint again under the profile's present contestants and judges. It never trains."""

import shutil
from pathlib import Path
from typing import Any

import yaml

from recuse.config import Settings
from recuse.data.catalog import Catalog
from recuse.errors import BadInput, Halted
from recuse.files import local_models, read_record
from recuse.profiles import load_settings
from recuse.ranking.board import Board
from recuse.stages import configure, endings, shelf
from recuse.stages.execute import execute
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace

_AS_PUBLISHED = ("seed", "data", "model", "prompt", "train", "launch", "reward", "monitor")
_JUDGING = ("contestants", "judges", "judge_seed", "labs", "judging", "qualification", "rating", "folders")


def refresh(workspace: Workspace, profile: str) -> endings.Ending:
    with workspace.lock():
        if (edition := shelf.latest(workspace, profile)) is None:
            return endings.NOTHING_PUBLISHED
        outputs = Outputs(workspace, workspace.state / "refresh")
        outputs.settings = outputs.folder / outputs.settings.name
        shutil.rmtree(outputs.folder, ignore_errors=True)
        published = edition / outputs.settings.name
        try:
            configure.write_resolved(workspace, outputs.settings, profile, _settings(workspace, profile, published), [])
            is_whole = not read_record(edition / outputs.board.name, Board).failed
            if is_whole and _judging(outputs.settings) == _judging(published):
                return endings.Ending("Unchanged", "Unchanged: the contestants and judges are those of the board.")
            Catalog(workspace).sync()
            shelf.restore(workspace, edition, outputs)
            for stage in ("evaluate", "leaderboard", "publish"):
                execute(workspace, stage, outputs)
        except Halted:
            pass
        finally:
            note = outputs.read_note()
            shutil.rmtree(outputs.folder, ignore_errors=True)
        return endings.of_pass(note)


def _settings(workspace: Workspace, profile: str, published: Path) -> Settings:
    (_, then), now = configure.read_settings(published), load_settings(workspace.configs, profile)
    advice = "Run the pipeline to publish a new checkpoint."
    if local_models([then.model.name]) != _read(published)["folders"]["base"]:
        raise BadInput(f"The files of {then.model.name} have changed since its adapter was published. {advice}")
    for name in (then.reward.judge, then.monitor.judge):
        if name and name not in now.judges:
            raise BadInput(f"The checkpoint was trained with judges.{name}, which the profile no longer has. {advice}")
    kept = {section: getattr(then, section) for section in _AS_PUBLISHED}
    settings = now.model_copy(update=kept | {"labs": then.labs | now.labs})
    if settings.rewarding_models != then.rewarding_models:
        raise BadInput(f"The checkpoint was trained against judges.{then.reward.judge}, now another model. {advice}")
    return settings


def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())


def _judging(path: Path) -> list[Any]:
    resolved = _read(path)
    return [*map(resolved.get, _JUDGING), resolved["code"]["evaluate"], resolved["code"]["leaderboard"]]
