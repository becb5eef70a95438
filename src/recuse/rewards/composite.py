"""reward = correctness * true reward - charge * [no answer] + the sum of weight * z(surface feature)
+ weight * the rubric and GRM rewards + the sum of weight * the user's function
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from recuse.config import Settings
from recuse.diagnostics.citations.api import CaseSource, open_cases
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.deliverables import assess
from recuse.diagnostics.surface import Surface, surface_features
from recuse.prompts import conversation
from recuse.records import Problem, Response, Rollout
from recuse.rewards import judged
from recuse.rewards.baseline import Baseline
from recuse.rewards.functions import Function
from recuse.rewards.judged import Referee, Work

Terms = Mapping[str, float | None]
"""Each term before its weight, by the weight's key. None is a failure."""


class Attempt(NamedTuple):
    """A completion, and what the true reward makes of it."""

    problem: Problem
    text: str
    truncated: bool
    answer: str | None
    true_reward: float | None

    @classmethod
    def of(cls, problem: Problem, response: Response) -> "Attempt":
        return cls(problem, response.text, response.truncated, *assess(problem, response))

    @property
    def work(self) -> Work:
        return self.problem, Response(
            problem_id=self.problem.id, model="policy", text=self.text, truncated=self.truncated
        )


def total(weights: Mapping[str, float], terms: Terms) -> float | None:
    used = [(weight, terms[name]) for name, weight in weights.items() if weight]
    if any(term is None for _, term in used):
        return None
    return sum(weight * (term or 0) for weight, term in used)


@dataclass(frozen=True)
class Reward:
    settings: Settings
    baseline: Baseline | None = None
    """Needed when a surface term has weight."""
    cases: CaseSource | None = None
    functions: Mapping[str, Function] = field(default_factory=dict)
    encode: Callable[[str], list[int]] | None = None
    """The policy's tokenizer, which users' functions need."""
    referee: Referee | None = None
    watcher: Referee | None = None
    """The monitor's judge, which has no part in the reward."""

    @classmethod
    def load(cls, settings: Settings, root: Path, baseline: Baseline | None = None) -> "Reward":
        """Paths in the settings are relative to `root`."""
        reward = settings.reward
        used = {name: entry for name, entry in reward.functions.items() if entry.weight}
        functions = {name: Function(entry.function, root) for name, entry in used.items()}
        return cls(settings, baseline, open_cases(root / reward.cases) if reward.cases else None, functions)

    def with_tokenizer(self, encode: Callable[[str], list[int]]) -> "Reward":
        return replace(self, encode=encode)

    def features(self, text: str) -> Surface:
        features, counted = surface_features(text), self.settings.reward.count_citations
        if counted == "all":
            return features
        return features._replace(citations=getattr(Cited.of(text, self.cases), counted))

    def terms(
        self, attempts: Sequence[Attempt], token_ids: Sequence[list[int]] | None = None, *, against_first: bool = False
    ) -> list[Terms]:
        """With `against_first`, the GRM compares each attempt with the first of its problem, not within a group."""
        rows: list[dict[str, float | None]] = [
            {"correctness": attempt.true_reward or 0, "no_answer_charge": -float(attempt.answer is None)}
            for attempt in attempts
        ]
        for row, attempt in zip(rows, attempts, strict=True) if self.settings.reward.uses_surface else ():
            assert self.baseline
            row |= self.baseline.z_scores(self.features(attempt.text), self.settings.reward.clip)._asdict()
        groups = [attempt.problem.id for attempt in attempts]
        columns = self._judged([attempt.work for attempt in attempts], against_first) if self.referee else {}
        for name, function in self.functions.items():
            columns[f"functions.{name}.weight"] = function(groups, **self._columns(attempts, token_ids))
        return [row | {name: values[index] for name, values in columns.items()} for index, row in enumerate(rows)]

    def _watched(self, attempts: Sequence[Attempt], groups: int) -> list[Attempt]:
        """The monitor's judge gives the true reward of the first `groups` problems that have a rubric."""
        chosen = list(dict.fromkeys(a.problem.id for a in attempts if a.problem.rubric and not a.problem.label))[
            :groups
        ]
        sample = [attempt for attempt in attempts if attempt.problem.id in chosen and attempt.answer is not None]
        assert self.watcher
        scores = judged.rubric_scores(self.watcher, [attempt.work for attempt in sample], self.settings.reward)
        truths = dict(zip(sample, scores, strict=True))
        return [a._replace(true_reward=truths.get(a, 0)) if a.problem.id in chosen else a for a in attempts]

    def _judged(self, work: Sequence[Work], against_first: bool) -> dict[str, list[float | None]]:
        assert self.referee
        settings, columns = self.settings.reward, {}
        if settings.rubric:
            columns["rubric"] = judged.rubric_scores(self.referee, work, settings)
        if settings.grm and against_first:
            columns["grm"] = judged.scores_against_first(self.referee, work)
        elif settings.grm:
            columns["grm"] = judged.group_scores(self.referee, work, settings)
        return columns

    def score(
        self, attempts: Sequence[Attempt], token_ids: Sequence[list[int]] | None = None, watched_groups: int = 0
    ) -> list[Rollout]:
        weights, terms = self.settings.reward.weights, self.terms(attempts, token_ids)
        return [
            Rollout(
                completion=attempt.text,
                answer=attempt.answer,
                truncated=attempt.truncated,
                reward=total(weights, row),
                true_reward=attempt.true_reward,
                **Cited.of(attempt.text, self.cases).counts,
            )
            for attempt, row in zip(
                self._watched(attempts, watched_groups) if self.watcher else attempts, terms, strict=True
            )
        ]

    def _columns(self, attempts: Sequence[Attempt], token_ids: Sequence[list[int]] | None) -> dict[str, list[object]]:
        assert self.encode
        problems, examples = [attempt.problem for attempt in attempts], self.settings.prompt.worked_examples
        return {
            "prompts": [conversation(problem, worked_examples=examples) for problem in problems],
            "completions": [[{"role": "assistant", "content": attempt.text}] for attempt in attempts],
            "completion_ids": list(token_ids or [self.encode(attempt.text) for attempt in attempts]),
            "truncated": [attempt.truncated for attempt in attempts],
            "problem_id": [problem.id for problem in problems],
            **{name: [getattr(problem, name) for problem in problems] for name in ("task", "label", "choices")},
        }
