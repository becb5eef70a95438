"""Fits a judge's rule to lawyers' choices: its axis weights, and its thresholds for a tie and for both bad.

A lawyer is modelled as seeing the weighted mean of the judge's scores with logistic noise, calling a tie inside a band,
and now and then answering at random. The weights are held near the present ones unless the reviews say otherwise.
"""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from recuse.judging.decision import Rule
from recuse.records import Outcome, Verdict
from recuse.store.answers import Choice
from recuse.store.reviewers import Mode

Floats = NDArray[np.float64]
_ORDER = ("a", "tie", "b")
_GRID = np.linspace(0.01, 0.6, 60)
_QUALITIES = [step / 20 for step in range(19)]
_LEAST = 0.01
_PRIOR_NOISE, _PRIOR_LAPSE = 0.1, 0.1


class Case(NamedTuple):
    """One lawyer's choice, with A and B as the judge's verdict has them."""

    verdict: Verdict
    choice: Choice
    mode: Mode
    matchup: str

    @property
    def task(self) -> str:
        return self.verdict.problem_id


def decide(rule: Rule, verdict: Verdict, margin: float | None = None) -> Outcome:
    """The vote that these scores give under this rule. A flip stays a tie, as only its mean scores are stored."""
    if verdict.flipped:
        return "tie"
    margin = rule.margin(verdict.criteria) if margin is None else margin
    return rule.outcome(margin, verdict.findings, verdict.quality_a, verdict.quality_b)


def fit_rule(cases: Sequence[Case], present: Rule) -> Rule:
    rule = _fit_min_quality(cases, present)
    by_scores = [
        case
        for case in cases
        if case.choice != "both_bad" and case.verdict.criteria and _follows_margin(rule, case.verdict)
    ]
    return _fit_min_quality(cases, _fit_weights(by_scores, rule)) if by_scores else rule


def _follows_margin(rule: Rule, verdict: Verdict) -> bool:
    return decide(rule, verdict, -2) != decide(rule, verdict, 2)


def _fit_min_quality(cases: Sequence[Case], rule: Rule) -> Rule:
    margins = [rule.margin(case.verdict.criteria) for case in cases]
    rules = {bar: rule.model_copy(update={"min_quality": bar}) for bar in sorted({*_QUALITIES, rule.min_quality})}
    hits = {
        bar: sum(
            decide(tried, case.verdict, margin) == case.choice for case, margin in zip(cases, margins, strict=True)
        )
        for bar, tried in rules.items()
    }
    best = [bar for bar in hits if hits[bar] == max(hits.values())]
    return rule if rule.min_quality in best else rules[median_low(best)]


def _chances(margins: Floats, band: float, noise: float) -> Floats:
    a, b = expit((-margins - band) / noise), expit((margins - band) / noise)
    return np.array([a, 1 - a - b, b])


def _fit_weights(cases: Sequence[Case], rule: Rule) -> Rule:
    axes = sorted({criterion.axis for case in cases for criterion in case.verdict.criteria})
    sums, counts = np.zeros((2, len(cases), len(axes)))
    for row, case in enumerate(cases):
        for criterion in case.verdict.criteria:
            sums[row, axes.index(criterion.axis)] += criterion.score
            counts[row, axes.index(criterion.axis)] += 1
    chosen = [_ORDER.index(case.choice) for case in cases], np.arange(len(cases))
    positive = [*(rule.axis_weights.get(axis, 1.0) for axis in axes), rule.tie_margin, _PRIOR_NOISE]
    prior = np.array([*np.log(np.maximum(positive, _LEAST)), logit(_PRIOR_LAPSE)])

    def surprise(point: Floats) -> float:
        weights, (band, noise), lapse = np.exp(point[:-3]), np.exp(point[-3:-1]), expit(point[-1])
        chances = _chances(sums @ weights / (counts @ weights), band, noise)[chosen]
        return float(((point - prior) ** 2).sum() / 2 - np.log((1 - lapse) * chances + lapse / 3).sum())

    bounds = [(centre - 6, centre + 6) for centre in prior]
    *weights, band, noise, _ = np.exp(minimize(surprise, prior, method="L-BFGS-B", bounds=bounds).x).tolist()
    # The judge should call a tie only where that is the lawyer's likeliest answer, which is inside the band.
    _, tie, b = _chances(_GRID, band, noise)
    fitted = {axis: round(weight, 3) for axis, weight in zip(axes, weights, strict=True)}
    tie_margin = round(float(_GRID[tie >= b].max(initial=_LEAST)), 2)
    return rule.model_copy(update={"axis_weights": rule.axis_weights | fitted, "tie_margin": tie_margin})
