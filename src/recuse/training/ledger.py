"""What `HaltCallback` keeps in a trainer's output folder: rollouts, the halt, and checkpoints to go back to."""

import getpass
import json
import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.api import rules_path
from recuse.diagnostics.independence import not_independent
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.diagnostics.report import Report
from recuse.diagnostics.rollouts import Line, Rollouts, as_json_lines, read_lines
from recuse.errors import Halted
from recuse.files import read_record, write_record, write_text
from recuse.records import Breach, Halt, ScoredGroup
from recuse.training.history import Checkpoints, rewind_log

logger = logging.getLogger(__name__)


class Ledger:
    def __init__(self, output_dir: Path, settings: MonitorSettings) -> None:
        self._output_dir, self._settings = output_dir, settings
        self.folder = output_dir / "_recuse"  # `push_to_hub` leaves out names that start so
        self.rollouts, self.halt = self.folder / "rollouts.jsonl", self.folder / "halt.json"
        self.report, self._kept = self.folder / "report.html", Checkpoints(self.folder / "recent")

    def refuse_if_halted(self, override: str | None) -> None:
        if self.halt.exists() and not (override or "").strip():
            raise Halted(self.explain())

    def rewind(self, step: int, override: str | None) -> None:
        """Forget what came after `step`. An overridden halt is kept, with its rollouts and the reason."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.halt.exists():
            halt = read_record(self.halt, Halt)
            cleared = {"cleared_at": datetime.now(UTC), "cleared_by": getpass.getuser(), "cleared_because": override}
            archive = self.folder / f"halted-{halt.created_at:%Y%m%dT%H%M%S%f}"
            write_record(archive / self.halt.name, halt.model_copy(update=cleared))
            for path in filter(Path.exists, (self.rollouts, rules_path(self.rollouts), self.report)):
                shutil.copy(path, archive)
            trainers = Checkpoints(self._output_dir)
            for later in (saved for saved in trainers.steps() if saved > step):  # or a resume would take the latest
                trainers.path(later).rename(archive / trainers.path(later).name)
            self.halt.unlink()
            if (halt.last_healthy_step or 0) < step < halt.step:
                logger.warning(
                    "Step %d is after the last healthy checkpoint, so the run will probably halt again. %s",
                    step,
                    _way_back(halt),
                )
            step = step if step < halt.step else 0  # the steps that led to the halt would only repeat it
        rewind_log(self.rollouts, step, lambda line: json.loads(line)["step"])
        for saved in self._kept.steps():
            if saved > step:
                shutil.rmtree(self._kept.path(saved))

    def replay(self, total_steps: int) -> tuple[Monitor, list[StepReport]]:
        monitor = Monitor(self._settings, total_steps)
        return monitor, monitor.observe_columns(Rollouts.of(self._lines(), monitor.answers))

    def record_rules(self, settings: MonitorSettings) -> None:
        write_record(rules_path(self.rollouts), settings)

    def append(self, groups: Sequence[ScoredGroup]) -> None:
        with self.rollouts.open("a", encoding="utf-8") as file:
            file.write(as_json_lines(groups))

    def keep_checkpoint(self, step: int, since: int) -> None:
        """Links to the files, which outlast `save_total_limit` and take no more room until it deletes them."""
        partial = self._kept.folder / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree(Checkpoints(self._output_dir).path(step), partial, copy_function=_link)
        partial.rename(self._kept.path(step))
        self._kept.prune(since)

    def release_checkpoints(self) -> None:
        shutil.rmtree(self._kept.folder, ignore_errors=True)

    def record_halt(self, breach: Breach) -> None:
        healthy = self._kept.latest_by(breach.last_healthy_step)
        halt = breach.healthy_at(healthy).halt(str(self._output_dir), "")
        if healthy:
            saved = self._kept.path(healthy)
            kept = self.folder / f"healthy-{halt.created_at:%Y%m%dT%H%M%S%f}" / saved.name
            shutil.copytree(saved, kept)  # not links: a trainer that saves this step again writes through them
            halt = halt.model_copy(update={"checkpoint": str(kept)})
        write_record(self.halt, halt)

    def write_report(self, steps: Sequence[StepReport], breach: Breach | None) -> None:
        if breach and self.halt.exists():
            breach = breach.healthy_at(read_record(self.halt, Halt).last_healthy_step)
        title = f"Diagnostics of {self._output_dir.resolve().name}"
        report = Report(title, not_independent(None), self._settings, steps, self.rollouts, breach, self.halt.exists())
        write_text(self.report, report.render())

    def explain(self) -> str:
        halt = read_record(self.halt, Halt)
        healthy = halt.checkpoint or "the model that training started from"
        return (
            f"Halted: {halt.explanation}.\nThe last healthy checkpoint is {healthy}. See {self.report}.\n"
            f'To train in this folder again, fix the cause and give HaltCallback override="REASON". {_way_back(halt)}'
        )

    def _lines(self) -> Iterable[Line]:
        return read_lines(self.rollouts) if self.rollouts.stat().st_size else ()


def _way_back(halt: Halt) -> str:
    return f"Call train(resume_from_checkpoint={halt.checkpoint or False!r})."


def _link(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:  # mounted buckets have no hard links
        shutil.copy2(source, destination)
