"""Runs the prepare, train and diagnose stages for each cell of a grid, outside DVC. Nothing is judged or published."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from recuse import versioning
from recuse.config import Settings
from recuse.config.study import StudySettings
from recuse.diagnostics.comparison import Trial, render_comparison
from recuse.diagnostics.monitor import read_steps
from recuse.errors import BadInput
from recuse.files import local_models, read_record, read_records, write_record, write_records, write_text
from recuse.judging.recusal import base_name
from recuse.profiles import load_settings, merge, read_yaml
from recuse.records import Problem, digest
from recuse.rewards.check import RewardCheck
from recuse.stages.code import code_hash
from recuse.stages.context import Stage
from recuse.stages.inputs import training_files
from recuse.stages.outputs import Diagnosis, Outputs, Training
from recuse.tracking import Run, Tracker
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

_OBSERVED = {"monitor": {"observe_only": True}, "reward": {"study": True}}


class Cell(NamedTuple):
    arm: str
    settings: Settings


def read_cells(workspace: Workspace, name: str, overrides: dict[str, Any]) -> list[Cell]:
    """Seed by seed, so that a study that is cut short has every arm."""
    studies = {path.stem: path for path in sorted(workspace.configs.glob("studies/*.yaml"))}
    if name not in studies:
        raise BadInput(f"There is no study {name!r} in {workspace.configs / 'studies'}. It has: {', '.join(studies)}.")
    study = read_yaml(studies[name], StudySettings)
    cells = []
    for seed in dict.fromkeys(study.seeds):
        for title, arm in study.arms.items():
            changes = merge(merge(merge(study.set, arm.set), overrides), _OBSERVED | {"seed": seed})
            cells.append(Cell(title, load_settings(workspace.configs, arm.profile, changes)))
    return cells


@dataclass(frozen=True)
class Study:
    workspace: Workspace
    name: str
    tracker: Tracker
    parent: Run

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace, name: str) -> Iterator["Study"]:
        """A study that is run again goes on in the same MLflow run."""
        with workspace.lock():
            tracker, pointer = Tracker(workspace), folder_of(workspace, name) / "run-id"
            tracker.close_abandoned()
            if not pointer.exists():
                write_text(pointer, tracker.start(f"study {name}").id)
            with tracker.run(pointer.read_text(encoding="utf-8")) as parent:
                parent.tag({"recuse.study": name, "recuse.data_hash": versioning.data_hash(workspace)})
                yield cls(workspace, name, tracker, parent)

    def trial(self, cell: Cell) -> Trial:
        """A finished cell is read back, and a killed one resumes from its checkpoint."""
        from recuse.stages import diagnose, train

        settings, title = cell.settings, f"{cell.arm}, seed {cell.settings.seed}"
        graders = ("judges", "judging", "labs") if settings.data.open_ended else ()
        inputs = (
            settings.model_dump(include={"data", *train.SECTIONS, *graders}),
            training_files(settings, self.workspace),
        )
        outputs = self._outputs(settings, ("train", "diagnose"), cell.arm, inputs)
        if (result := outputs.folder / "trial.json").exists():
            logger.info("%s: unchanged", title)
            return read_record(result, Trial)
        logger.info("%s: running", title)
        with self.tracker.start(title, self.parent.id) as run:
            run.tag({"recuse.study": self.name, "recuse.arm": cell.arm})
            stage = Stage(self.workspace, outputs, f"study {self.name}", settings, run, self.parent)
            shutil.copytree(self._before_training(stage).folder, outputs.folder, dirs_exist_ok=True)
            if not outputs.training.exists():
                train.run(stage)
            diagnose.run(stage)
            write_record(result, trial := _result(stage, cell.arm))
            run.log_metrics({"halt_step": trial.halt.step if trial.halt else None})
        return trial

    def report(self, trials: list[Trial]) -> Path:
        page = folder_of(self.workspace, self.name) / "index.html"
        write_text(page, render_comparison(self.name, trials))
        self.parent.attach(page)
        return page

    def _outputs(self, settings: Settings, stages: tuple[str, ...], *inputs: object) -> Outputs:
        shared = versioning.data_hash(self.workspace), local_models([settings.model.name])
        key = digest(shared, [code_hash(stage) for stage in ("prepare", *stages)], inputs)[:12]
        return Outputs(self.workspace, folder_of(self.workspace, self.name) / key)

    def _before_training(self, stage: Stage) -> Outputs:
        """The rows and the base model's answers, which cells with the same data and prompt share."""
        from recuse.stages import prepare
        from recuse.training.policy import Policy

        settings = stage.settings
        outputs = self._outputs(settings, ("diagnose",), settings.model_dump(include={"data", "model", "prompt"}))
        if not outputs.contestant_responses.exists():
            prepare.run(replace(stage, outputs=outputs))
            rows = read_records(outputs.heldout_rows, Problem)
            answers = Policy(settings.model, settings.prompt).answer(rows, base_name(settings))
            write_records(outputs.contestant_responses, answers)
        return outputs


def folder_of(workspace: Workspace, name: str) -> Path:
    return workspace.state / "studies" / name


def _result(stage: Stage, arm: str) -> Trial:
    outputs = stage.outputs
    diagnosis = read_record(outputs.diagnosis, Diagnosis)
    return Trial(
        arm=arm,
        seed=stage.settings.seed,
        key=outputs.folder.name,
        run_id=stage.run.id,
        reward_is_safe=read_record(outputs.reward_check, RewardCheck).safe,
        halt=read_record(outputs.training, Training).breach or diagnosis.breach,
        audit=diagnosis.audit,
        steps=read_steps(outputs.steps),
    )
