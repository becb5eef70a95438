"""A training run's folder: its inputs, a journal of its steps, and its checkpoints. Imports no model.

The journal is the monitor's state. A resumed run replays it up to the checkpoint.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from recuse.adapters import copy_adapter, rewarders
from recuse.config import Settings
from recuse.diagnostics.monitor import StepReport
from recuse.files import read_record, read_records, write_record, write_records, write_text
from recuse.records import Breach, Problem, Record, ScoredGroup
from recuse.training.history import Checkpoints, rewind_log
from recuse.training.schedule import num_steps


class Step(Record):
    report: StepReport
    groups: list[ScoredGroup]
    trainer_metrics: dict[str, float]
    breach: Breach | None


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal.jsonl"
        self._checkpoints = Checkpoints(folder)
        self.baseline = folder / "baseline.json"
        self.initial = folder / "initial"
        self.bad_input = folder / "bad-input.txt"
        self.failure = folder / "failure.txt"
        self.worker_lock = folder / "worker.lock"
        self.launcher_lock = folder / "launcher.lock"

    @classmethod
    def create(
        cls,
        folder: Path,
        settings: Settings,
        problems: Sequence[Problem],
        root: Path = Path(),
        start: Path | None = None,
    ) -> "Job":
        """A folder that exists is a killed run of the same inputs, and keeps its progress."""
        write_text(folder / "root.txt", str(root.resolve()))
        write_record(folder / "settings.json", settings)
        write_records(folder / "problems.jsonl", problems)
        job = cls(folder)
        job.journal.touch()
        if start:
            copy_adapter(start, job.initial)
        return job

    @cached_property
    def settings(self) -> Settings:
        return read_record(self.folder / "settings.json", Settings)

    @cached_property
    def problems(self) -> list[Problem]:
        return read_records(self.folder / "problems.jsonl", Problem)

    @property
    def root(self) -> Path:
        """The folder that paths in the settings start from."""
        return Path((self.folder / "root.txt").read_text(encoding="utf-8"))

    @property
    def total_steps(self) -> int:
        return num_steps(self.settings.train, len(self.problems))

    def checkpoint(self, step: int) -> Path:
        """Step 0 is the adapter that GRPO starts from."""
        return self._checkpoints.path(step) if step else self.folder / "start"

    def saved_steps(self) -> list[int]:
        return [0, *self._checkpoints.steps()]

    def saved_by(self, step: int | None) -> int:
        return self._checkpoints.latest_by(step)

    def curve_steps(self, last: int | None = None) -> set[int]:
        """Checkpoints spread evenly from the start to `last`, which is by default the latest."""
        parts, last = self.settings.monitor.curve_checkpoints + 1, last or self.saved_steps()[-1]
        return {self.saved_by(last * part // parts) for part in range(parts + 1)}

    def prune(self, step: int, breach: Breach | None = None) -> None:
        """Keep what a halt may go back to, and what the curve will be measured at."""
        kept = {*self.curve_steps(self.total_steps), self.saved_by(breach.last_healthy_step if breach else 0)}
        self._checkpoints.prune(step - self.settings.monitor.lookback, kept)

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

    def is_over(self) -> bool:
        with self.journal.open("rb") as journal:
            last = deque((line for line in journal if line.endswith(b"\n")), maxlen=1)
        halted = not self.settings.monitor.observe_only and any(Step.model_validate_json(s).breach for s in last)
        return halted or self.saved_steps()[-1] >= self.total_steps

    def rewind(self) -> None:
        """Forget the steps after the last checkpoint."""
        rewind_log(self.journal, self.saved_steps()[-1], lambda line: Step.model_validate_json(line).report.step)

    def copy_adapter(self, step: int, destination: Path) -> None:
        copy_adapter(self.checkpoint(step), destination, [*rewarders(self.initial), *self.settings.rewarding_models])
