"""Judging as the evaluate and leaderboard stages both do it."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

from recuse.errors import RecuseError
from recuse.files import read_record, write_record
from recuse.judging.matches import Matches, Matchup, failures
from recuse.judging.panel import Panel
from recuse.judging.qualification import Qualification, qualify
from recuse.judging.recusal import Bench
from recuse.records import Problem, Record, Response, Verdict
from recuse.stages.context import Stage
from recuse.store.verdicts import Verdicts
from recuse.tracking import Traces

logger = logging.getLogger(__name__)


class Qualifications(Record):
    judges: dict[str, Qualification]


def open_panel(stage: Stage) -> Panel:
    return Panel(stage.settings, stage.workspace.root, stage.database, Traces(stage.run))


class Contest:
    def __init__(
        self, stage: Stage, problems: Sequence[Problem], responses: Sequence[Response], panel: Panel | None = None
    ) -> None:
        self._stage, self._problems, self._responses = stage, problems, responses
        self._panel = panel or open_panel(stage)
        self._file = stage.outputs.contestant_verdicts.with_name("qualification.json")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._panel.__exit__(*error)

    def qualify(self) -> None:
        """Measures each judge on faults planted in these responses. Call it before anything that needs the bench."""
        settings, results = self._stage.settings, {}
        for name in settings.judges:
            judge, run = self._panel.judge(name), partial(self._panel.run, name, f"qualifying {name}")
            results[name] = result = qualify(judge, self._problems, self._responses, settings.qualification, run)
            logger.log(logging.INFO if result.status == "passed" else logging.WARNING, "%s", result.summary())
            self._stage.run.log_metrics({"qualification": {name: result.metrics()}})
        write_record(self._file, Qualifications(judges=results))
        self._stage.run.attach(self._file)
        if not any(result.passed for result in results.values()):
            summaries = "".join(f"\n  {result.summary()}" for result in results.values())
            raise RecuseError(f"No judge is qualified to sit. Add a stronger one under `judges`.{summaries}")

    @cached_property
    def qualifications(self) -> dict[str, Qualification]:
        return read_record(self._file, Qualifications).judges if self._file.exists() else {}

    @cached_property
    def bench(self) -> Bench:
        unqualified = [name for name, result in self.qualifications.items() if not result.passed]
        return Bench(self._stage.settings, unqualified=unqualified)

    def judge(self, matchups: Sequence[Matchup]) -> list[Verdict]:
        return self._matches.judge(matchups)

    def finish(self, verdicts: Sequence[Verdict]) -> None:
        """Records the stage's verdicts, and raises when every one failed."""
        failed = sum(verdict.outcome == "failed" for verdict in verdicts)
        totals = {"judged": len(verdicts) - failed, "failed": failed, "cost_usd": self._panel.budget.spent}
        both_orders = [verdict.flipped for verdict in verdicts if verdict.both_orders]
        flip_rate = sum(both_orders) / len(both_orders) if both_orders else None
        self._stage.run.log_metrics({**totals, "flip_rate": flip_rate})
        self._stage.run.log_metrics({"failures": failures(verdicts)})

    @cached_property
    def _matches(self) -> Matches:
        return Matches(self._panel, self.bench, Verdicts(self._stage.database), self._problems, self._responses)
