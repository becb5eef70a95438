"""Bradley-Terry ratings on the Elo scale, with intervals that treat the task as the unit.

An interval is the wider of two: Student's t on a leave-one-task-out jackknife, and the normal interval that the votes
would give if they were independent. The second holds where leaving out a task moves nothing, as with a perfect record.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from recuse.diagnostics.intervals import Z
from recuse.ranking.estimates import NEGLIGIBLE_VARIANCE, Estimate
from recuse.ranking.likelihood import Games, jackknife, maximise
from recuse.ranking.votes import Floats, Indices, Mask, numbered

CENTRE = 1000
ELO_PER_LOGIT = 400 / math.log(10)
# A weak prior on the covariate's effect, which is otherwise undetermined when each model always has the same value.
_COVARIATE_RIDGE = 0.04


@dataclass(frozen=True)
class Ratings:
    """One group of models that are linked by their games. Ratings of different groups do not compare."""

    models: Indices
    elo: Floats
    by_task: Floats
    by_vote: Floats
    """The covariance of the ratings from the jackknife, and if votes were independent."""
    num_tasks: Indices
    """That each model played in."""
    one_sided: Mask
    """Models that only the prior ties to the rest: alone or with others, they won or lost every game outside."""

    def reach(self) -> Floats:
        """From each rating to the end of its interval, or NaN where there is not enough data."""
        return _reach(self.by_task.diagonal(), self.by_vote.diagonal(), self.num_tasks)

    def gap_reach(self) -> Floats:
        num_tasks = np.minimum.outer(self.num_tasks, self.num_tasks)
        return _reach(gap_variances(self.by_task), gap_variances(self.by_vote), num_tasks)

    def gap(self, model: int, other: int) -> Estimate:
        i, j = np.searchsorted(self.models, [model, other])
        return around(self.elo[i] - self.elo[j], self.gap_reach()[i, j])

    def rank_ranges(self) -> tuple[Indices, Indices]:
        """The best and worst rank of each model, counting only the gaps whose interval excludes zero."""
        ahead = np.subtract.outer(self.elo, self.elo) > self.gap_reach()
        return 1 + ahead.sum(axis=0), len(self.elo) - ahead.sum(axis=1)


def around(value: float, reach: float) -> Estimate:
    return Estimate(float(value)) if math.isnan(reach) else Estimate(*map(float, (value, value - reach, value + reach)))


def gap_variances(covariance: Floats) -> Floats:
    return np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance


def _reach(by_task: Floats, by_vote: Floats, num_tasks: Indices) -> Floats:
    counts, count = np.unique(num_tasks, return_inverse=True)
    t = stdtrit(counts - 1, 0.975)[count]
    squared = np.maximum(t**2 * by_task, Z**2 * by_vote)
    return np.sqrt(np.where((num_tasks > 1) & (squared > NEGLIGIBLE_VARIANCE), squared, np.nan))


def fit_ratings(
    tasks: Indices, a: Indices, b: Indices, scores: Floats, prior_games: float, covariate: Floats | None = None
) -> list[Ratings]:
    """The largest group first. `scores` are side A's, and the ratings are those at a `covariate` of zero."""
    if not len(a):
        return []
    group_of = _components(a, b, "weak")
    groups = []
    for group in np.unique(group_of[a]):
        models, rows = np.flatnonzero(group_of == group), np.flatnonzero(group_of[a] == group)
        games = Games.between(np.searchsorted(models, a[rows]), np.searchsorted(models, b[rows]), scores[rows])
        numbers = np.unique(tasks[rows], return_inverse=True)[1]
        groups.append(_fit_group(models, games, numbers, prior_games, None if covariate is None else covariate[rows]))
    return sorted(groups, key=lambda ratings: -len(ratings.models))


def _components(sources: Indices, targets: Indices, connection: str) -> Indices:
    size = max(sources.max(), targets.max()) + 1
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    return np.asarray(connected_components(graph, connection=connection)[1], dtype=np.intp)


def _fit_group(models: Indices, games: Games, tasks: Indices, prior: float, covariate: Floats | None) -> Ratings:
    size = len(models)
    drawn, one_sided = _prior(games, prior)
    played = np.tile(tasks, 2)
    num_tasks = np.bincount(games.columns.ravel()[numbered(played, games.columns.ravel())[1]])
    ridge = np.zeros(size)
    if covariate is not None:
        games, drawn = _with_column(games, size, covariate), _with_column(drawn, size, 0.0)
        ridge = np.r_[ridge, _COVARIATE_RIDGE]
    both = Games._make(np.concatenate(parts, axis=-1) for parts in zip(games, drawn, strict=True))
    parameters, inverse = maximise(both, size, ridge)
    chances = both.chances(parameters)
    # Ties and margins vary less than the wins and losses that the likelihood expects.
    dispersion = both.weights @ (both.scores - chances) ** 2 / (both.weights @ (chances * (1 - chances)))
    by_task = ELO_PER_LOGIT**2 * jackknife(games, tasks, parameters, inverse)[:size, :size]
    by_vote = ELO_PER_LOGIT**2 * dispersion * inverse[:size, :size]
    return Ratings(models, CENTRE + ELO_PER_LOGIT * parameters[:size], by_task, by_vote, num_tasks, one_sided)


def _with_column(games: Games, column: int, values: ArrayLike) -> Games:
    ones = np.ones(len(games.scores), dtype=np.intp)
    return games._replace(
        columns=np.vstack([games.columns, column * ones]), values=np.vstack([games.values, np.multiply(values, ones)])
    )


def _prior(games: Games, prior_games: float) -> tuple[Games, Mask]:
    """Drawn games across each divide that only one side ever scored over, where the gap would be infinite.

    Most tables have no such divide, and their ratings are the plain maximum of the likelihood.
    """
    (a, b), scores = games.columns, games.scores
    tier = _components(np.r_[a[scores > 0], b[scores < 1]], np.r_[b[scores > 0], a[scores < 1]], "strong")
    across = tier[a] != tier[b]
    low, high = np.unique(np.sort(games.columns[:, across], axis=0), axis=1)
    opponents = np.bincount(np.r_[tier[low], tier[high]])
    weights = prior_games / 2 / np.minimum(opponents[tier[low]], opponents[tier[high]])
    drawn = Games.between(np.r_[low, high], np.r_[high, low], np.ones(2 * len(low)), np.tile(weights, 2))
    sizes = np.bincount(tier)
    main = sizes == sizes.max()
    return drawn, np.asarray(~main[tier] | (main.sum() > 1))
