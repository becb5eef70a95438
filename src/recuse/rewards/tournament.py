"""Scores for a group of completions, from a number of comparisons that grows linearly with the group.

The scores are the ridge fit of the judge's margins. Each round takes the pairs that narrow that fit most, and prefers
those that earlier rounds have left close.
"""

import math
import random
from collections.abc import Callable, Sequence

import numpy as np

Pair = tuple[int, int]

_NOISE = 2.0
"""The variance of one margin, where that of the scores is 1."""
_CLOSENESS = 0.25


class Tournament:
    def __init__(self, size: int, per_completion: float, rounds: int, seed: str = "") -> None:
        self._rng = random.Random(seed)
        self._open = [(i, j) for i in range(size) for j in range(i)]
        self._rng.shuffle(self._open)
        self._left, self._rounds = min(len(self._open), int(size * per_completion)), rounds
        self._precision, self._leads = np.eye(size), np.zeros(size)

    def next_round(self) -> list[Pair]:
        """Pairs that can be judged at the same time, each on drawn sides. Empty when it is over."""
        count = math.ceil(self._left / max(1, self._rounds))
        self._left, self._rounds = self._left - count, self._rounds - 1
        covariance, chosen = np.linalg.inv(self._precision), []
        scores = covariance @ self._leads
        scores /= scores.std() or 1
        for _ in range(count):
            first, second = np.array(self._open).T
            spread, rows = covariance[first] - covariance[second], np.arange(len(first))
            variance = spread[rows, first] - spread[rows, second] + _NOISE
            worth = (spread**2).sum(1) / variance * np.exp(-_CLOSENESS * (scores[first] - scores[second]) ** 2)
            best = int(worth.round(9).argmax())
            covariance -= np.outer(spread[best], spread[best]) / variance[best]
            i, j = self._open.pop(best)
            chosen.append((i, j) if self._rng.random() < 0.5 else (j, i))
        return chosen

    def record(self, pair: Pair, margin: float | None) -> None:
        """From -1, for the first of the pair, to +1. None is a failure, which tells nothing."""
        if margin is not None:
            first, second = np.eye(len(self._leads))[list(pair)]
            self._precision += np.outer(second - first, second - first) / _NOISE
            self._leads += (second - first) * margin / _NOISE

    def scores(self) -> list[float | None]:
        """In units of the margin, around zero. None for a completion whose comparisons all failed."""
        judged = (self._precision.diagonal() > 1) | (len(self._leads) == 1)
        fitted = np.linalg.solve(self._precision, self._leads)
        return [float(score) if known else None for score, known in zip(fitted, judged, strict=True)]


def play(tournaments: Sequence[Tournament], judge: Callable[[list[tuple[int, Pair]]], Sequence[float | None]]) -> None:
    """All groups go through their rounds together. `judge` gets each pair with the index of its tournament."""
    while pairs := [(index, pair) for index, each in enumerate(tournaments) for pair in each.next_round()]:
        for (index, pair), margin in zip(pairs, judge(pairs), strict=True):
            tournaments[index].record(pair, margin)
