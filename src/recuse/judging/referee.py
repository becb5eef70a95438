"""A profile's judge as a source of rewards and of held-out rubric scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from recuse.judging.panel import Panel
from recuse.records import Comparison, Grade, Problem, Response, Verdict

T = TypeVar("T", Grade, Verdict)


def _blind(problem: Problem) -> Problem:
    """A label would make the judge's score a copy of the true reward, which is there to check it."""
    return problem.model_copy(update={"label": None}) if problem.label else problem


@dataclass
class PanelReferee:
    panel: Panel
    name: str
    last_failure: str = ""

    def check(self, problems: Sequence[Problem]) -> None:
        self.panel.clear(self.panel.settings.judges[self.name], problems)

    def grade(self, work: Sequence[tuple[Problem, Response]]) -> list[Grade]:
        return self._run(lambda pair: self.panel.judge(self.name).grade(_blind(pair[0]), pair[1]), work)

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        blind = [comparison.model_copy(update={"problem": _blind(comparison.problem)}) for comparison in comparisons]
        return self._run(lambda comparison: self.panel.judge(self.name).compare(comparison), blind)

    def _run(self, call: Callable[[Any], T], arguments: Sequence[Any]) -> list[T]:
        results = self.panel.run(self.name, None, call, arguments)
        self.last_failure = next((result.failure for result in results if result.failure), self.last_failure)
        return results
