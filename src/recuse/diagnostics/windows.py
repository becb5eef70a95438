"""Estimates over windows of steps, with the group as the unit: completions of one prompt are not independent.

Each statistic is a smooth function of sums. A step keeps the sums of its groups and their products, which add over
any window and give both the estimate and its cluster-robust variance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from recuse.diagnostics.intervals import Array, Z, wilson_bounds

_NUDGE = 1e-20


class Estimate(NamedTuple):
    """One entry for each window. An undefined one is NaN, which passes no comparison."""

    value: Array
    low: Array
    high: Array
    error: Array


def moments(group_sums: list[Array], step_starts: Any) -> Array:
    """Steps by sums by sums. The first sum is a count, and index 0 is given to whether that is above zero."""
    vectors = np.stack([group_sums[0] > 0, *group_sums], axis=1).astype(float)
    return np.asarray(np.add.reduceat(vectors[:, :, None] * vectors[:, None, :], step_starts))


def trailing(values: Array, steps: int) -> Array:
    """The sum over the last `steps` steps, or over as many as there are."""
    sums = values.cumsum(0)
    sums[steps:] -= sums[:-steps].copy()
    return sums


def trailing_max(values: Array, steps: int) -> Array:
    """Each pass doubles the steps that an entry covers."""
    highest, covered = values.copy(), 1
    while shift := min(covered, steps - covered):
        highest[shift:] = np.maximum(highest[shift:], highest[:-shift])
        covered += shift
    return highest


def _linearised(sums: Array, statistic: Callable[..., Any]) -> tuple[Array, Array]:
    """The value and its standard error, by the delta method. An imaginary nudge to each sum gives the gradient."""
    groups, totals, products = sums[:, 0, 0], sums[:, 0, 1:], sums[:, 1:, 1:]
    nudged = totals.T[:, :, None] + 1j * _NUDGE * np.eye(totals.shape[1])[:, None, :]
    gradient = statistic(*nudged).imag / _NUDGE
    variance = np.einsum("ti,tij,tj->t", gradient, products, gradient) * groups / (groups - 1)
    return statistic(*totals.T), np.sqrt(np.maximum(np.where(groups > 1, variance, np.nan), 0))


def _with_t_interval(sums: Array, value: Array, error: Array) -> Estimate:
    freedoms, index = np.unique(sums[:, 0, 0] - 1, return_inverse=True)
    spread = stdtrit(freedoms, 0.975)[index] * error
    return Estimate(value, value - spread, value + spread, error)


def _ratio(count: Any, total: Any) -> Any:
    return total / count


def mean(sums: Array) -> Estimate:
    return _with_t_interval(sums, *_linearised(sums, _ratio))


def share(sums: Array, z: float = Z) -> Estimate:
    """Wilson's interval on the effective count, which lies between the groups and the completions."""
    value, error = _linearised(sums, _ratio)
    groups, count, spread = sums[:, 0, 0], sums[:, 0, 1], value * (1 - value)
    effective = np.where((spread > 0) & (groups > 1), np.clip(spread / error**2, groups, count), groups)
    return Estimate(value, *wilson_bounds(value, effective, z), np.sqrt(spread / effective))


def paired(present: Any, x: Array, y: Array) -> list[Array]:
    """What a correlation needs summed, over the completions that have both values."""
    x, y = np.where(present, x, 0), np.where(present, y, 0)
    return [present, x, y, x * x, y * y, x * y]


def correlation(sums: Array, y_deviation: Array | None = None) -> Estimate:
    """Pearson's, or what it would be if y had `y_deviation` and the same slope and residuals held."""

    def statistic(n: Any, x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> Any:
        var_x, var_y, covariance = (xx - x * x / n) / n, (yy - y * y / n) / n, (xy - x * y / n) / n
        if y_deviation is None:
            return covariance / np.sqrt(var_x * var_y)
        signal = (covariance / var_y) * y_deviation.reshape(-1, *[1] * (n.ndim - 1))
        return signal / np.sqrt(signal**2 + var_x - covariance**2 / var_y)

    value, error = _linearised(sums, statistic)
    n, y, yy = sums[:, 0, 1], sums[:, 0, 3], sums[:, 0, 5]
    # A few groups can agree by luck, so the error is never taken as less than that of independent completions.
    least = (1 - value**2) * (1 / np.sqrt(n) if y_deviation is None else y_deviation / np.sqrt(yy - y * y / n))
    value, low, high, error = _with_t_interval(sums, value, np.maximum(error, least))
    return Estimate(value.clip(-1, 1), low.clip(-1, 1), high.clip(-1, 1), error)
