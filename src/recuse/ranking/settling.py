"""How much one more vote on each pair of models would settle their order.

Two models are in doubt in proportion to the density of their gap at zero. A vote's value is the variance that it takes
from every gap, each weighted by its doubt, so a vote also counts for what it says of the pair's neighbours. As the
budget runs out, doubt narrows to the gaps that the remaining votes could still reverse.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from scipy.special import expit

from recuse.ranking.bradley_terry import ELO_PER_LOGIT, gap_variances
from recuse.ranking.likelihood import Games, maximise
from recuse.ranking.reading import VoteSource, read_votes
from recuse.ranking.votes import Floats, Indices

# A normal prior 400 Elo wide places models that have not played, or not each other.
_RIDGE = (ELO_PER_LOGIT / 400) ** 2
# The variance of the bell of doubt, as a share of the gap's, at its narrowest and its widest.
_NARROWEST, _WIDEST = 0.05, 0.7


class Belief:
    """A normal approximation to the strengths, in logits, which planned votes narrow before they are cast."""

    def __init__(self, num_models: int, a: Indices, b: Indices, scores: Floats, scale_doubt: float = 0) -> None:
        """`scale_doubt` is the weight on the length of the scale, beside that on an average model's place."""
        pairs, pair, counts = np.unique(a * num_models + b, return_inverse=True, return_counts=True)
        games = Games.between(pairs // num_models, pairs % num_models, np.bincount(pair, scores) / counts, counts * 1.0)
        strengths, self._covariance = maximise(games, num_models, np.full(num_models, _RIDGE))
        self._scale = scale_doubt * np.outer(strengths, strengths) / (strengths @ strengths + 1e-9)
        self._gaps = np.subtract.outer(strengths, strengths)
        self._information = expit(self._gaps) * expit(-self._gaps)

    def values(self, left: float = 1) -> Floats:
        """`left` is the share of the budget that is still to be spent."""
        variances = gap_variances(self._covariance) + np.eye(len(self._gaps))
        # A bell whose tails never round to zero, so that settled pairs still take votes in a sensible order.
        # The power of the variance did best in simulation, and matters little.
        width = min(_WIDEST, _NARROWEST + left)
        doubt = (1 + self._gaps**2 / (40 * width * variances)) ** -20 / variances**0.75
        np.fill_diagonal(doubt, 0)
        weights = np.diag(doubt.sum(axis=1)) - doubt + doubt.sum(axis=1).mean() * self._scale
        spread = self._covariance @ weights @ self._covariance
        return np.asarray(gap_variances(spread) / (1 / self._information + variances))

    def expect(self, a: int, b: int, num_votes: int) -> None:
        shift = self._covariance[a] - self._covariance[b]
        noise = 1 / (num_votes * self._information[a, b])
        self._covariance -= np.outer(shift, shift) / (noise + shift[a] - shift[b])


def vote_values(votes: VoteSource, models: Iterable[str] = ()) -> dict[frozenset[str], float]:
    """For every pair among the votes' models and `models`. The values compare with each other, and have no unit."""
    cast = read_votes(votes).overall.cast
    names = list(dict.fromkeys([*cast.names.models, *models]))
    if len(names) < 2:
        return {}
    values = Belief(len(names), cast.a, cast.b, cast.score).values()
    return {frozenset([names[a], names[b]]): float(values[a, b]) for a, b in combinations(range(len(names)), 2)}
