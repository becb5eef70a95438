"""95% intervals that treat the task as the unit, for any statistic of sums: a leave-one-task-out jackknife."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from recuse.diagnostics.intervals import Z, wilson
from recuse.ranking.votes import Floats, Indices, numbered

Statistic = Callable[[Floats], Floats]
"""From the totals of each column, along the first axis, to values. A division by zero is an undefined value."""

NEGLIGIBLE_VARIANCE = 1e-12


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None
    """The bounds are missing when the votes are too few, or too alike, to show their own spread."""

    def fields(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class _Spread(NamedTuple):
    value: float
    variance: float
    num_tasks: int
    t: float


def _jackknife(groups: Indices, tasks: Indices, columns: Floats, statistic: Statistic) -> list[_Spread]:
    cell, first = numbered(groups, tasks)
    group = groups[first]
    cells = np.array([np.bincount(cell, column) for column in columns], dtype=float)
    totals = np.array([np.bincount(group, column) for column in cells], dtype=float)
    count = np.bincount(group)
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = statistic(totals[:, group] - cells)
        deviations = left_out - (np.bincount(group, left_out) / count)[group]
        variances = np.bincount(group, deviations**2) * (count - 1) / count
        values = statistic(totals)
    sizes, size = np.unique(count, return_inverse=True)
    quantiles = stdtrit(sizes - 1, 0.975)[size]
    return list(map(_Spread, values.tolist(), variances.tolist(), count.tolist(), quantiles.tolist()))


def estimate_each(groups: Indices, tasks: Indices, columns: Floats, statistic: Statistic) -> list[Estimate]:
    """For each group, numbered from 0, a statistic that cannot pass ±1 by much: a coefficient or a difference."""
    estimates = []
    for value, variance, num_tasks, t in _jackknife(groups, tasks, columns, statistic):
        if not math.isfinite(value):
            estimates.append(Estimate(None))
        elif num_tasks < 2 or not variance > NEGLIGIBLE_VARIANCE:
            estimates.append(Estimate(value))
        else:
            reach = t * math.sqrt(variance)
            estimates.append(Estimate(value, max(value - reach, min(-1, value)), min(value + reach, max(1, value))))
    return estimates


def estimate(tasks: Indices, columns: Floats, statistic: Statistic) -> Estimate:
    return estimate_each(np.zeros_like(tasks), tasks, columns, statistic)[0] if len(tasks) else Estimate(None)


def _ratio(totals: Floats) -> Floats:
    return np.asarray(totals[0] / totals[1])


def mean(tasks: Indices, values: Floats) -> Estimate:
    return estimate(tasks, np.array([values, np.ones_like(values)]), _ratio)


def share_each(groups: Indices, tasks: Indices, hits: Floats) -> list[Estimate]:
    """Wilson's interval, for as many independent trials as would vary as much as the tasks do."""
    estimates = []
    spreads = _jackknife(groups, tasks, np.array([hits, np.ones_like(hits)]), _ratio)
    for (value, variance, num_tasks, t), rows in zip(spreads, np.bincount(groups).tolist(), strict=True):
        if num_tasks < 2:
            estimates.append(Estimate(value))
            continue
        varies = variance > NEGLIGIBLE_VARIANCE
        trials = min(rows, value * (1 - value) / variance * (Z / t) ** 2) if varies else num_tasks
        estimates.append(Estimate(value, *wilson(value * trials, trials)))
    return estimates


def share(tasks: ArrayLike, hits: ArrayLike) -> Estimate:
    codes = np.unique(tasks, return_inverse=True)[1]
    return share_each(np.zeros_like(codes), codes, np.asarray(hits, dtype=float))[0] if len(codes) else Estimate(None)
