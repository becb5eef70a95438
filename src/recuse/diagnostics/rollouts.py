"""Rollouts as columns, from a live run or from a file of any trainer."""

import json
import logging
import math
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recuse.diagnostics.answers import parse_answer
from recuse.diagnostics.citations.api import CaseSource
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.foreign import completion_text
from recuse.diagnostics.intervals import Array
from recuse.diagnostics.surface import surface_features
from recuse.errors import BadInput
from recuse.formats.cells import NO_VALUES, count, flag, number
from recuse.formats.tables import iter_table
from recuse.records import YES_NO, Rollout, ScoredGroup

logger = logging.getLogger(__name__)

COLUMNS = ("step", "group", "completion", "reward", "true_reward", "truncated")
FEATURES = ("citations", "legalese", "words", "cts")
CITATION_COUNTS = ("citations_checked", "citations_implausible", "citations_failed")
MAX_ANSWERS = 32
"""Further distinct answers are not told apart, and so never count as a collapse."""

_CHOICES = (*YES_NO, *"ABCDEFGHIJ")


class Line(NamedTuple):
    """One completion of a file."""

    step: int
    group: str
    completion: str
    reward: float
    """NaN when scoring failed."""
    true_reward: float
    """NaN where it is not known."""
    truncated: bool
    answered: bool
    answer: str | None
    problem_id: str | None = None
    citation_counts: tuple[float, ...] | None = None

    @property
    def kind(self) -> str:
        if not self.answered:
            return "no answer"
        return "unchecked" if math.isnan(self.true_reward) else "right" if self.true_reward > 0 else "wrong"


def as_lines(groups: Iterable[ScoredGroup]) -> Iterator[Line]:
    for index, group in enumerate(groups):
        for r in group.rollouts:
            rewards = (math.nan if reward is None else reward for reward in (r.reward, r.true_reward))
            counts = tuple(getattr(r, name) for name in CITATION_COUNTS)
            reward, truth = rewards
            given = (r.completion, reward, truth, r.truncated, _answered(r), r.answer)
            yield Line(group.step, str(index), *given, group.problem_id, counts)


def _answered(rollout: Rollout) -> bool:
    return rollout.answer is not None or bool(rollout.true_reward)


def as_json_lines(groups: Sequence[ScoredGroup]) -> str:
    """One step, as `read_lines` reads it."""
    rows = (
        {"version": group.version, "step": group.step, "group": index, "id": group.problem_id}
        | rollout.model_dump()
        | {"answered": _answered(rollout)}
        for index, group in enumerate(groups)
        for rollout in group.rollouts
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def read_lines(path: Path, steps: Container[int] | None = None) -> Iterator[Line]:
    """Of those steps, or of all."""
    scored = has_wrong = has_zero = False
    step_of = lru_cache(maxsize=1)(count)
    for row, cells in iter_table(path, COLUMNS, optional=("answer", "id"), growing=True):
        try:
            step = step_of(cells[column := "step"])
            if not step.is_integer():
                raise ValueError(f"{step} is not a whole number")
            if steps is not None and step not in steps:
                continue
            if not cells[column := "group"]:
                raise ValueError("it is empty")
            reward = math.nan if cells[column := "reward"].lower() in NO_VALUES else number(cells["reward"])
            truncated, is_said = flag(cells[column := "truncated"]), bool(cells.get("answered"))
            is_unknown = cells[column := "true_reward"].lower() in NO_VALUES and is_said
            truth = math.nan if is_unknown else number(cells["true_reward"])
            answered = flag(cells[column := "answered"]) if is_said else truth != 0
            counted = cells.get(column := CITATION_COUNTS[0])
            counts = tuple(number(cells.get(name, "")) for name in CITATION_COUNTS) if counted else None
        except ValueError as error:
            raise BadInput(f"{path}, row {row}, column {column}: {error}.") from None
        text = completion_text(cells["completion"])
        answer = (cells["answer"] if "answer" in cells else parse_answer(text, _CHOICES)) if answered else None
        yield Line(int(step), cells["group"], text, reward, truth, truncated, answered, answer, cells.get("id"), counts)
        scored = scored or not math.isnan(reward)
        has_wrong, has_zero = has_wrong or truth < 0, has_zero or (truth == 0 and not is_said)
    if steps is not None:
        return
    if has_zero and not has_wrong:
        logger.warning(
            "%s: a true_reward of 0 is read as no answer. If it means wrong, add the column `answered`.", path
        )
    if not scored:
        raise BadInput(f"{path} has no row with a reward.")


@dataclass(frozen=True)
class Rollouts:
    """Completions in order of step and group. A feature or count that was not measured is NaN."""

    step: Any
    group: Any
    reward: Array
    true_reward: Array
    answered: Array
    truncated: Array
    length: Array
    answer: Any
    """An index for each distinct answer, and -1 for none."""
    measures: dict[str, Array]

    @classmethod
    def of(
        cls,
        lines: Iterable[Line],
        answers: dict[str, int],
        measured: int | None = None,
        cases: CaseSource | None = None,
    ) -> "Rollouts":
        """`answers` numbers the answers across calls. After `measured` texts, ever fewer have their features read."""
        groups: dict[str, int] = {}
        values, extras, blank = array("d"), array("d"), (math.nan,) * len(CITATION_COUNTS)
        sampling = np.random.default_rng(0)
        next_measured = 0
        for index, line in enumerate(lines):
            answer = answers.setdefault(line.answer, len(answers)) if line.answer else -1
            group = groups.setdefault(line.group, len(groups))
            values.extend((line.step, group, line.reward, line.true_reward, line.answered, line.truncated, answer))
            counts = line.citation_counts
            if index == next_measured:
                if counts is None or cases:
                    counts = tuple(Cited.of(line.completion, cases).counts.values())
                features = surface_features(line.completion)
                extras.extend((index, *features, features.cts))
                next_measured += int(sampling.geometric(measured / index)) if measured and index > measured else 1
            values.extend((len(line.completion), *(counts or blank)))
        table = np.frombuffer(values).reshape(-1, 8 + len(CITATION_COUNTS))
        found, features_of = np.frombuffer(extras).reshape(-1, 1 + len(FEATURES)), np.full((len(table), 4), np.nan)
        features_of[found[:, 0].astype(int)] = found[:, 1:]
        order = np.lexsort((table[:, 1], table[:, 0]))
        step, group, reward, truth, answered, truncated, named, length, *cited = table[order].T
        measures = dict(zip((*CITATION_COUNTS, *FEATURES), (*cited, *features_of[order].T), strict=True))
        named = np.where(named < MAX_ANSWERS, named, -1).astype(int)
        return cls(step.astype(int), group, reward, truth, answered, truncated, length, named, measures)
