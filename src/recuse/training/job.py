"""A training run's folder: its inputs, a journal of its steps, and its checkpoints. Imports no model.

The journal is the monitor's state. A resumed run replays it up to the checkpoint.
"""

import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from recuse.config import Settings
from recuse.diagnostics.monitor import Breach, StepReport
from recuse.files import read_record, read_records, write_record, write_records
from recuse.records import Problem, Record, ScoredGroup
from recuse.training.schedule import num_steps

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_FILES = ("adapter_config.json", ADAPTER_WEIGHTS)


class Step(Record):
    report: StepReport
    groups: list[ScoredGroup]
    trainer_metrics: dict[str, float]
    breach: Breach | None


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal.jsonl"
        self.baseline = folder / "baseline.json"
        self.bad_input = folder / "bad-input.txt"
        self.worker_lock = folder / "worker.lock"

    @classmethod
    def create(cls, folder: Path, settings: Settings, problems: Sequence[Problem]) -> "Job":
        """A folder that exists is a killed run of the same inputs, and keeps its progress."""
        write_record(folder / "settings.json", settings)
        write_records(folder / "problems.jsonl", problems)
        job = cls(folder)
        job.journal.touch()
        return job

    @cached_property
    def settings(self) -> Settings:
        return read_record(self.folder / "settings.json", Settings)

    @cached_property
    def problems(self) -> list[Problem]:
        return read_records(self.folder / "problems.jsonl", Problem)

    @property
    def total_steps(self) -> int:
        return num_steps(self.settings.train, len(self.problems))

    def checkpoint(self, step: int) -> Path:
        """Step 0 is the adapter that GRPO starts from."""
        return self.folder / (f"checkpoint-{step}" if step else "start")

    def saved_steps(self) -> list[int]:
        return sorted([0, *(int(path.name.removeprefix("checkpoint-")) for path in self.folder.glob("checkpoint-*"))])

    def last_healthy(self, step: int) -> int:
        """The latest checkpoint from before the windows that would halt a run at `step`."""
        monitor = self.settings.monitor
        cutoff = max(0, step - (monitor.window + monitor.patience - 1))
        return max(saved for saved in self.saved_steps() if saved <= cutoff)

    def prune(self, step: int) -> None:
        for saved in self.saved_steps():
            if 0 < saved < self.last_healthy(step):
                shutil.rmtree(self.checkpoint(saved))

    def append(self, step: Step) -> None:
        with self.journal.open("a", encoding="utf-8") as journal:
            journal.write(step.model_dump_json() + "\n")

    def read(self, offset: int = 0) -> Iterator[tuple[Step, int]]:
        """Each whole entry after a byte offset, with the offset at which it ends."""
        with self.journal.open("rb") as journal:
            journal.seek(offset)
            for line in journal:
                if line.endswith(b"\n"):
                    yield Step.model_validate_json(line), (offset := offset + len(line))

    def rewind(self) -> bool:
        """Forget the steps after the last checkpoint, and say whether any remain to be run.

        A run that breached is over, and is not rewound.
        """
        saved, keep = self.saved_steps()[-1], 0
        for step, end in self.read():
            if step.breach:
                return False
            keep = end if step.report.step <= saved else keep
        with self.journal.open("r+b") as journal:
            journal.truncate(keep)
        return saved < self.total_steps

    def copy_adapter(self, step: int, destination: Path) -> None:
        destination.mkdir(parents=True, exist_ok=True)
        for name in ADAPTER_FILES:
            shutil.copy(self.checkpoint(step) / name, destination)
