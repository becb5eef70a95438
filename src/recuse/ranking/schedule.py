"""Chooses match-ups in rounds, where they settle the order most, until a target precision or a budget.

The schedule depends on the settings, the seed and the outcomes alone. Each pair takes the tasks in a fixed order of its
own, so another schedule mostly repeats match-ups whose verdicts are stored.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from recuse.config.rating import RatingSettings
from recuse.ranking.bradley_terry import fit_ratings
from recuse.ranking.settling import Belief
from recuse.ranking.votes import Floats, Indices, Mask
from recuse.records import digest

_SMALLEST_ROUND = 16
# A round's size is at most these shares of the match-ups spent, and of those left: the last ones settle the near ties.
_GROWTH, _TAPER = 0.15, 0.2
_PICKS_PER_ROUND = 32
# An interval from fewer tasks than this is too rough to stop on.
_FEWEST_TASKS = 20
# Leaving pairs alone once they look far apart stretches the scale, until the intervals miss. So some votes go to
# measuring its length, and more while the votes per model are few.
_SCALE_DOUBT = 0.22
_FEW_VOTES = 90


class Schedule:
    """Tasks and models are numbered by their place in the lists."""

    def __init__(self, tasks: Sequence[str], models: Sequence[str], settings: RatingSettings, seed: int) -> None:
        self._models, self._settings, self._seed = models, settings, seed
        self._lots = np.array([self._lot(task) for task in tasks], dtype=np.uint64)
        self._orders: dict[tuple[int, int], Indices] = {}
        self._played = np.zeros((len(models), len(models)), dtype=np.intp)
        self._failed, self._success = np.zeros_like(self._played), np.ones(self._played.shape)
        self._games, self._scores = np.empty((3, 0), dtype=np.intp), np.empty(0)

    def record(self, games: Indices, scores: Floats) -> None:
        """`games` has rows of tasks, sides A and sides B. A score is side A's, and NaN for a failure."""
        cast = ~np.isnan(scores)
        self._games, self._scores = np.c_[self._games, games[:, cast]], np.r_[self._scores, scores[cast]]
        np.add.at(self._failed, tuple(np.sort(games[1:, ~cast], axis=0)), 1)
        # A model whose match-ups keep failing stays in doubt, and would otherwise take the whole budget.
        self._success = np.maximum(0, 1 - self._failed / (self._played + 1)) ** 4

    def rounds(self, entrants: range) -> Iterator[Indices]:
        """The entrants meet each other and the models before them. Record each round before asking for the next."""
        size, spent = entrants.stop, 0
        budget = (self._settings.budget_per_model or math.inf) * len(entrants)
        while spent < budget:
            unsure = ~self._precise(size) & (np.arange(size) >= entrants.start)
            allowed = np.triu(np.logical_or.outer(unsure, unsure), 1)
            wanted = max(_SMALLEST_ROUND, 2 * len(entrants), min(_GROWTH * spent, _TAPER * (budget - spent)))
            if not (picks := list(self._pick(allowed, int(min(budget - spent, wanted)), 1 - spent / budget))):
                return
            games = np.concatenate(picks, axis=1)
            spent += games.shape[1]
            yield games

    def _precise(self, size: int) -> Mask:
        precise = np.zeros(size, dtype=bool)
        if target := self._settings.target_elo:
            task, a, b = self._games
            for ratings in fit_ratings(task, a, b, self._scores, self._settings.prior_games):
                if len(ratings.models) == size:
                    precise = (ratings.reach() <= target) & (ratings.num_tasks >= _FEWEST_TASKS)
        return precise

    def _pick(self, allowed: Mask, count: int, left: float) -> Iterator[Indices]:
        size, num_tasks = len(allowed), len(self._lots)
        scale_doubt = _SCALE_DOUBT * max(1, _FEW_VOTES / max(20, len(self._scores) / size)) ** 2
        belief = Belief(size, self._games[1], self._games[2], self._scores, scale_doubt)
        at_once = math.ceil(count / max(_PICKS_PER_ROUND, size))
        while count and (available := allowed & (self._played[:size, :size] < num_tasks)).any():
            values = np.where(available, belief.values(left) * self._success[:size, :size], -1)
            # The first of those that are equal but for rounding, which differs between machines.
            a, b = divmod(int((values >= values.max() - 1e-6 * abs(values.max())).argmax()), size)
            games = self.meet(a, b, min(at_once, count))
            count -= games.shape[1]
            belief.expect(a, b, games.shape[1])
            yield games

    def meet(self, a: int, b: int, count: int) -> Indices:
        """The next games of a pair, the earlier model first: `count`, or as many as have a task left."""
        if (a, b) not in self._orders:
            odd = np.uint64(self._lot(sorted([self._models[a], self._models[b]])) | 1)
            self._orders[a, b] = np.argsort(self._lots * odd, kind="stable")
        tasks = self._orders[a, b][self._played[a, b] :][:count]
        self._played[a, b] += len(tasks)
        return np.array([tasks, np.full_like(tasks, a), np.full_like(tasks, b)])

    def _lot(self, name: object) -> int:
        return int(digest(self._seed, name)[:16], 16)
