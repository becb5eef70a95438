"""The files that stages hand to each other."""

from pathlib import Path
from typing import Literal

from recuse.diagnostics.audit import Audit
from recuse.diagnostics.curve import Curve
from recuse.files import read_record, write_record
from recuse.records import Breach, Halt, Record
from recuse.rewards.check import RewardCheck
from recuse.workspace import Workspace


class Training(Record):
    id: str
    """Also the id of the MLflow run that holds its per-step metrics."""
    steps: int
    adapter_step: int
    halt: Halt | None
    breach: Breach | None = None
    observed: bool = False
    """The breach, if there was one, did not stop it, and it is never published."""


class Diagnosis(Record):
    training_id: str
    adapter_step: int | None = None
    """That of the audit. After a halt it can be earlier than the train stage's."""
    audit: Audit
    breach: Breach | None = None
    """What the held-out answers fail on."""
    curve: Curve | None = None


class Promotion(Record):
    """Where a published adapter stands in the model registry."""

    model: str
    number: int
    is_champion: bool
    reason: str


class RunNote(Record):
    """How the current pass through the pipeline stands. DVC reports only that a stage failed."""

    run_id: str | None = None
    status: Literal["running", "published", "unchanged", "halted", "observed", "failed"] = "running"
    message: str | None = None
    exit_status: int = 0
    halt: Halt | None = None
    audit: Audit | None = None
    adapter_step: int | None = None
    reward_check: RewardCheck | None = None
    regressions: list[str] = []  # noqa: RUF012
    """The axes on which the checkpoint is surely worse than its base."""
    report: Path | None = None
    published: Path | None = None
    promotion: Promotion | None = None


class Outputs:
    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        self.folder = folder = folder or workspace.artifacts
        self.settings = workspace.root / "settings.yaml"
        self.train_rows = folder / "prepare/train.jsonl"
        self.heldout_rows = folder / "prepare/heldout.jsonl"
        self.selection = folder / "prepare/selection.json"
        self.data_docs = folder / "prepare/data_docs"
        self.contestant_responses = folder / "evaluate/responses.jsonl"
        self.contestant_verdicts = folder / "evaluate/verdicts.jsonl"
        self.adapter = folder / "train/adapter"
        self.training = folder / "train/training.json"
        self.steps = folder / "train/steps.json"
        self.rollouts = folder / "train/rollouts.jsonl"
        self.baseline = folder / "train/baseline.json"
        self.reward_check = folder / "train/reward_check.json"
        self.checkpoints = folder / "train/checkpoints"
        self.report = folder / "diagnose/report.html"
        self.checkpoint_responses = folder / "diagnose/responses.jsonl"
        self.diagnosis = folder / "diagnose/diagnosis.json"
        self.metrics = folder / "diagnose/metrics.json"
        self.passed = folder / "gate/passed.txt"
        self.board = folder / "leaderboard/leaderboard.json"
        self.page = folder / "leaderboard/index.html"
        self.verdicts = folder / "leaderboard/verdicts.jsonl"
        self.note = folder / "run.json"

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step}"

    def adapters(self, training: Training) -> dict[int, Path]:
        """Every adapter that the train stage kept, by its step."""
        others = {int(path.name.removeprefix("step-")): path for path in self.checkpoints.glob("step-*")}
        return others | {training.adapter_step: self.adapter}

    def read_note(self) -> RunNote:
        return read_record(self.note, RunNote) if self.note.exists() else RunNote()

    def update_note(self, **changes: object) -> None:
        write_record(self.note, self.read_note().model_copy(update=changes))
