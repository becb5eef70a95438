"""Whether a changed judge agrees better with lawyers on tasks that the change was not made from."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from recuse.judging.decision import Rule
from recuse.judging.lots import lot
from recuse.records import Outcome, Value, digest
from recuse.review.fitting import Case, decide, fit_rule
from recuse.store.reviewers import Mode

FOLDS = 10
HELD_OUT_SHARE = 0.4
MAX_CHANCE = 0.001
_DRAWS = 5_000


class Attempt(NamedTuple):
    case: Case
    before: Outcome
    after: Outcome


class Evidence(Value):
    mode: Mode
    reviews: int
    tasks: int
    before: float
    after: float
    p_value: float
    """How often luck alone would give this gain."""
    chance_p_value: float
    """How often reviews that ignored the responses would agree this well."""


class Trial(Value):
    evidence: list[Evidence]
    """For each mode. They are never pooled: the one with the most tasks decides, and the other can veto."""
    better: bool
    why: str


def is_held_out(task: str) -> bool:
    """For changes that cost calls to try. A task stays on its side as reviews come in."""
    return lot("held out", task) < HELD_OUT_SHARE


def try_refitting(cases: Sequence[Case], present: Rule, confidence: float) -> Trial:
    """Each task is held out once, and decided by a rule that was fitted to the others."""
    tasks = sorted({case.task for case in cases}, key=digest)
    fold_of = {task: position % FOLDS for position, task in enumerate(tasks)}
    attempts = []
    for fold in set(fold_of.values()):
        rule = fit_rule([case for case in cases if fold_of[case.task] != fold], present)
        held_out = [case for case in cases if fold_of[case.task] == fold]
        attempts += [Attempt(case, decide(present, case.verdict), decide(rule, case.verdict)) for case in held_out]
    # Any two folds each help to predict the other, which up to doubles the variance of agreement by chance.
    return weigh(attempts, confidence, inflation=2)


def weigh(attempts: Sequence[Attempt], confidence: float, inflation: float = 1) -> Trial:
    modes = sorted({attempt.case.mode for attempt in attempts}, reverse=True)
    evidence = [_evidence(mode, [each for each in attempts if each.case.mode == mode], inflation) for mode in modes]
    evidence.sort(key=lambda each: -each.tasks)
    objection = _objection(evidence, confidence)
    return Trial(evidence=evidence, better=not objection, why=objection or "it agrees better on held-out tasks")


def _objection(evidence: Sequence[Evidence], confidence: float) -> str | None:
    if not evidence:
        return "no review is of a held-out task"
    deciding, *others = evidence
    if deciding.after <= deciding.before:
        return "it agrees no better on held-out tasks"
    if deciding.chance_p_value > MAX_CHANCE:
        return "it agrees with these reviews little more than chance would"
    if deciding.p_value > 1 - confidence:
        return f"its gain on {deciding.tasks} held-out tasks could be luck (p = {deciding.p_value:.2f})"
    return next((f"it agrees less with {other.mode} reviews" for other in others if other.after < other.before), None)


def _evidence(mode: Mode, attempts: Sequence[Attempt], inflation: float) -> Evidence:
    before = [attempt.before == attempt.case.choice for attempt in attempts]
    after = [attempt.after == attempt.case.choice for attempt in attempts]
    gains: Counter[str] = Counter()
    for attempt, was, now in zip(attempts, before, after, strict=True):
        gains[attempt.case.task] += now - was
    # A judge that only learns which button lawyers press most would pass the test of its gain, but not this one.
    choices: Counter[str] = Counter(attempt.case.choice for attempt in attempts)
    by_chance = np.array([choices[attempt.after] / len(attempts) for attempt in attempts])
    spread = np.sqrt(inflation * (by_chance * (1 - by_chance)).sum())
    return Evidence(
        mode=mode,
        reviews=len(attempts),
        tasks=len(gains),
        before=fmean(before),
        after=fmean(after),
        p_value=_sign_flip_p([gain for _, gain in sorted(gains.items()) if gain]),
        chance_p_value=ndtr((by_chance.sum() - sum(after)) / spread) if spread else 1.0,
    )


def _sign_flip_p(gains: Sequence[int]) -> float:
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (_DRAWS, len(gains)))
    return float(((signs @ np.array(gains, np.int32) >= sum(gains)).sum() + 1) / (_DRAWS + 1))
