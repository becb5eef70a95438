"""Bradley-Terry ratings on the Elo scale, with intervals that treat the task as the unit.

A tie and `both_bad` are half a win each; a failure is no vote. Variances come from a one-step
leave-one-task-out jackknife, and intervals from Student's t.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, stdtrit

from recuse.records import Preference

CENTRE = 1000
ELO_PER_LOGIT = 400 / math.log(10)
_SCORE_OF_A = {"a": 1.0, "b": 0.0, "tie": 0.5, "both_bad": 0.5}

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None
    """The bounds are missing when the votes are too few, or too alike, to show their own spread."""


@dataclass(frozen=True)
class Ratings:
    """One group of models that are linked by their games. Ratings of different groups do not compare."""

    models: list[str]
    strengths: Floats
    covariance: Floats
    num_tasks: int
    one_sided: frozenset[str]
    """Models that won or lost every game. Only the prior keeps their ratings finite."""

    def elo(self, model: str) -> Estimate:
        return self._estimate(self._unit(model), CENTRE)

    def gap(self, model: str, other: str) -> Estimate:
        return self._estimate(self._unit(model) - self._unit(other), 0)

    def _unit(self, model: str) -> Floats:
        return np.array([name == model for name in self.models], dtype=float)

    def _estimate(self, contrast: Floats, offset: float) -> Estimate:
        value = offset + ELO_PER_LOGIT * float(contrast @ self.strengths)
        variance = float(contrast @ self.covariance @ contrast)
        if self.num_tasks < 2 or variance < 1e-12:
            return Estimate(value, None, None)
        reach = ELO_PER_LOGIT * math.sqrt(variance) * float(stdtrit(self.num_tasks - 1, 0.975))
        return Estimate(value, value - reach, value + reach)


def fit_ratings(votes: Sequence[Preference], prior_games: float) -> list[Ratings]:
    cast = [vote for vote in votes if vote.winner != "failed"]
    if not cast:
        return []
    models, sides = np.unique([[vote.model_a, vote.model_b] for vote in cast], return_inverse=True)
    sides = sides.reshape(-1, 2)
    tasks = np.unique([vote.task for vote in cast], return_inverse=True)[1]
    scores = np.array([_SCORE_OF_A[vote.winner] for vote in cast])
    met = coo_array((np.ones(len(cast)), tuple(sides.T)), shape=(len(models), len(models)))
    num_groups, group_of = connected_components(met, directed=False)
    groups = []
    for group in range(num_groups):
        members, rows = np.flatnonzero(group_of == group), group_of[sides[:, 0]] == group
        a, b = np.searchsorted(members, sides[rows]).T
        groups.append(_fit_group(models[members].tolist(), a, b, scores[rows], tasks[rows], prior_games))
    return groups


def _fit_group(models: list[str], a: Indices, b: Indices, scores: Floats, tasks: Indices, prior: float) -> Ratings:
    size = len(models)
    wins = np.zeros((size, size))
    np.add.at(wins, (a, b), scores)
    np.add.at(wins, (b, a), 1 - scores)
    one_sided = (wins.sum(axis=0) == 0) | (wins.sum(axis=1) == 0)
    strengths, inverse_information = _maximise(wins + (wins + wins.T > 0) * prior / (2 * (size - 1)))

    tasks = np.unique(tasks, return_inverse=True)[1]
    num_tasks = int(tasks.max()) + 1
    surprises = scores - expit(strengths[a] - strengths[b])
    gradients = np.zeros((num_tasks, size))
    np.add.at(gradients, (tasks, a), surprises)
    np.add.at(gradients, (tasks, b), -surprises)
    shifts = (gradients - gradients.mean(axis=0)) @ inverse_information
    covariance = shifts.T @ shifts * num_tasks / max(1, num_tasks - 1)
    if one_sided.any():
        # Leaving a task out does not move a perfect record, so the model's own uncertainty stands in.
        covariance += inverse_information
    return Ratings(models, strengths, covariance, num_tasks, frozenset(np.array(models)[one_sided].tolist()))


def _maximise(wins: Floats) -> tuple[Floats, Floats]:
    """Newton's method from equal strengths, which stay centred on zero."""
    size = len(wins)
    games, strengths = wins + wins.T, np.zeros(size)
    for _ in range(500):
        chances = expit(strengths[:, None] - strengths)
        weights = games * chances * (1 - chances)
        inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / size) - 1 / size
        step = inverse @ (wins - games * chances).sum(axis=1)
        strengths += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            return strengths, inverse
    raise ArithmeticError("The ratings did not converge. Raise rating.prior_games.")
