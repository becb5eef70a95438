"""Scores for a group of completions, from a number of comparisons that grows linearly with the group.

The scores are the ridge fit of the judge's margins, in which one that the others contradict counts for less. Each round
takes the pairs that narrow that fit most, and prefers those that earlier rounds have left close.
"""

import math
import random
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]

_NOISE = 2.0
"""The variance of one margin, where that of the scores is 1."""
_CLOSENESS = 0.25
_SOUND_ODDS = 9
"""That a margin points the way the judge meant, before the others are heard."""
_SCATTER = 0.7
"""The share of the margins' mean square that is taken as noise, in weighing one against the others."""
_REFITS = 5


class Tournament:
    def __init__(self, size: int, per_completion: float, rounds: int, seed: str = "") -> None:
        self._rng = random.Random(seed)
        self._open = [(i, j) for i in range(size) for j in range(i)]
        self._rng.shuffle(self._open)
        self._left, self._rounds = min(len(self._open), int(size * per_completion)), rounds
        self._sides, self._margins = np.empty((0, size)), np.empty(0)

    def next_round(self) -> list[Pair]:
        """Pairs that can be judged at the same time, each on drawn sides. Empty when it is over."""
        count = math.ceil(self._left / max(1, self._rounds))
        self._left, self._rounds = self._left - count, self._rounds - 1
        if not count:
            return []
        (scores, covariance), chosen = self._fit(), []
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
            first, second = np.eye(self._sides.shape[1])[list(pair)]
            self._sides, self._margins = np.vstack([self._sides, second - first]), np.append(self._margins, margin)

    def scores(self) -> list[float | None]:
        """In units of the margin, around zero. None for a completion whose comparisons all failed."""
        judged = np.asarray(self._sides.any(axis=0)) | (self._sides.shape[1] == 1)
        return [float(score) if known else None for score, known in zip(self._fit()[0], judged, strict=True)]

    def _fit(self) -> tuple[NDArray[np.float64], NDArray[np.floating]]:
        """The scores and their covariance."""
        covariance = np.linalg.inv(np.eye(self._sides.shape[1]) + self._sides.T @ self._sides / _NOISE)
        gain = covariance @ self._sides.T / _NOISE
        return gain @ _trusted(self._margins, self._sides @ gain), covariance


def _trusted(margins: NDArray[np.float64], hat: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each margin's expected value, were it reversed now and then. `hat` turns margins into their fitted values.

    A margin never counts for the side that lost it. A whole one, as from a critical error, is not doubted.
    """
    if not margins.any():
        return margins
    others = hat - np.diag(hat.diagonal())
    weight, trusted = margins / (_SCATTER * np.mean(margins**2)), margins
    for _ in range(_REFITS):
        # The gap that the others predict, and its variance, both have a factor of 1 / (1 - leverage), which cancels.
        trust = np.tanh(weight * (others @ trusted) + math.log(_SOUND_ODDS) / 2)
        trusted = margins * np.where(abs(margins) < 1, trust.clip(0), 1)
    return trusted


def play(tournaments: Sequence[Tournament], judge: Callable[[list[tuple[int, Pair]]], Sequence[float | None]]) -> None:
    """All groups go through their rounds together. `judge` gets each pair with the index of its tournament."""
    while pairs := [(index, pair) for index, each in enumerate(tournaments) for pair in each.next_round()]:
        for (index, pair), margin in zip(pairs, judge(pairs), strict=True):
            tournaments[index].record(pair, margin)
