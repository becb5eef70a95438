"""Has a judge play out a schedule, in an order under which a new model costs only its own match-ups.

The founding contestants play together. Each latecomer then meets those before it. A challenger's match-ups with the
founders take no account of latecomers, so adding either kind leaves every other match-up as it was.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from recuse.config.rating import RatingSettings
from recuse.errors import BadInput
from recuse.ranking.schedule import Schedule
from recuse.ranking.votes import OUTCOMES, SCORE_OF_A, Indices
from recuse.records import Verdict

Judging = Callable[[list[tuple[str, str, str]]], Sequence[Verdict]]
"""Judges a round of match-ups, each a problem's id and two models."""


def play(
    judge: Judging, tasks: Sequence[str], models: Sequence[str], settings: RatingSettings, seed: int
) -> list[Verdict]:
    """The contestants against each other."""
    founders, latecomers = _entry_order(models, settings)
    season = _Season(judge, tasks, [*founders, *latecomers], settings, seed)
    season.judge(season.schedule.rounds(range(len(founders))))
    for late in range(len(founders), len(models)):
        season.judge(season.schedule.rounds(range(late, late + 1)))
    return season.verdicts


def challenge(
    judge: Judging,
    tasks: Sequence[str],
    models: Sequence[str],
    settings: RatingSettings,
    seed: int,
    *,
    challenger: str,
    earlier: Sequence[Verdict],
) -> list[Verdict]:
    """One more model against contestants whose `play` gave the `earlier` verdicts."""
    founders, latecomers = _entry_order(models, settings)
    season, place = _Season(judge, tasks, [*founders, challenger, *latecomers], settings, seed), len(founders)
    season.record([verdict for verdict in earlier if {verdict.model_a, verdict.model_b}.isdisjoint(latecomers)])
    season.judge(season.schedule.rounds(range(place, place + 1)))
    usual = math.ceil(len(season.verdicts) / len(founders))
    season.judge(season.schedule.meet(place, late, usual) for late in range(place + 1, len(models) + 1))
    return season.verdicts


def _entry_order(models: Sequence[str], settings: RatingSettings) -> tuple[list[str], list[str]]:
    latecomers = list(dict.fromkeys(settings.latecomers))
    if strangers := [name for name in latecomers if name not in models[1:]]:
        raise BadInput(f"rating.latecomers: {strangers[0]} is not one of the contestants ({', '.join(models[1:])}).")
    return [model for model in models if model not in latecomers], latecomers


class _Season:
    def __init__(
        self, judge: Judging, tasks: Sequence[str], models: list[str], settings: RatingSettings, seed: int
    ) -> None:
        self._judge, self._tasks, self._models = judge, tasks, models
        self._task_at = {task: index for index, task in enumerate(tasks)}
        self.schedule = Schedule(tasks, models, settings, seed)
        self.verdicts: list[Verdict] = []

    def judge(self, rounds: Iterable[Indices]) -> None:
        for games in rounds:
            # In order of task, so that a judge's cache of the documents is still warm for the next match-up.
            matchups = [(self._tasks[t], self._models[a], self._models[b]) for t, a, b in sorted(games.T.tolist())]
            verdicts = self._judge(matchups)
            self.record(verdicts)
            self.verdicts += verdicts

    def record(self, verdicts: Sequence[Verdict]) -> None:
        place = self._models.index
        games = [(self._task_at[v.problem_id], place(v.model_a), place(v.model_b)) for v in verdicts]
        scores = SCORE_OF_A[[OUTCOMES.index(verdict.outcome) for verdict in verdicts]]
        self.schedule.record(np.array(games, dtype=np.intp).reshape(-1, 3).T, scores)
