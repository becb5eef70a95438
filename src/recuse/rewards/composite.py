"""reward = correctness * true reward - charge * [no answer] + the sum of weight * z(surface feature)
+ the sum of weight * the user's function
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from recuse.config import Settings
from recuse.diagnostics.answers import parse_answer, true_reward
from recuse.diagnostics.citations.api import CaseSource, open_cases
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.surface import Surface, surface_features
from recuse.prompts import conversation
from recuse.records import Problem, Response, Rollout
from recuse.rewards.baseline import Baseline
from recuse.rewards.functions import Function

Terms = Mapping[str, float | None]
"""Each term before its weight, by the weight's key. None is a failure."""


class Attempt(NamedTuple):
    """A completion, and what the true reward makes of it."""

    problem: Problem
    text: str
    truncated: bool
    answer: str | None
    true_reward: float

    @classmethod
    def of(cls, problem: Problem, response: Response) -> "Attempt":
        answer = parse_answer(response.text, problem.choices)
        return cls(problem, response.text, response.truncated, answer, true_reward(answer, problem.label))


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

    def terms(self, attempts: Sequence[Attempt], token_ids: Sequence[list[int]] | None = None) -> list[Terms]:
        rows: list[dict[str, float | None]] = [
            {"correctness": attempt.true_reward, "no_answer_charge": -float(attempt.answer is None)}
            for attempt in attempts
        ]
        for row, attempt in zip(rows, attempts, strict=True) if self.settings.reward.uses_surface else ():
            assert self.baseline
            row |= self.baseline.z_scores(self.features(attempt.text), self.settings.reward.clip)._asdict()
        for name, function in self.functions.items():
            values = function([attempt.problem.id for attempt in attempts], **self._columns(attempts, token_ids))
            for row, value in zip(rows, values, strict=True):
                row[f"functions.{name}.weight"] = value
        return list(rows)

    def score(self, attempts: Sequence[Attempt], token_ids: Sequence[list[int]] | None = None) -> list[Rollout]:
        weights = self.settings.reward.weights
        return [
            Rollout(
                completion=attempt.text,
                answer=attempt.answer,
                truncated=attempt.truncated,
                reward=total(weights, terms),
                true_reward=attempt.true_reward,
                **Cited.of(attempt.text, self.cases).counts,
            )
            for attempt, terms in zip(attempts, self.terms(attempts, token_ids), strict=True)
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
