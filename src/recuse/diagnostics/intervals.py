"""95% intervals for shares and means."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z = 1.959963984540054

Array = NDArray[np.float64]


def wilson_bounds(share: Array, total: Array, z: float = Z) -> tuple[Array, Array]:
    centre = share + z**2 / (2 * total)
    spread = z * np.sqrt(share * (1 - share) / total + z**2 / (4 * total**2))
    scale = 1 + z**2 / total
    return np.maximum(0, (centre - spread) / scale), np.minimum(1, (centre + spread) / scale)


def wilson(successes: float, total: float, z: float = Z) -> tuple[float, float]:
    low, high = wilson_bounds(np.array(successes / total), np.array(total), z)
    return float(low), float(high)


def bootstrap_mean(values: ArrayLike, draws: int = 2000) -> tuple[float, float]:
    """The percentile interval of a mean. Equal values are drawn together, so many rows cost little."""
    distinct, counts = np.unique(np.round(np.asarray(values, float), 3), return_counts=True)
    drawn = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), draws)
    low, high = np.quantile(drawn @ distinct / counts.sum(), [0.025, 0.975])
    return float(low), float(high)


def mean_of_shares(counts: list[tuple[int, int]]) -> tuple[float, float, float]:
    """The mean of independent shares, each given as (successes, total), with its low and high bound.

    The Wilson bounds are combined in quadrature (the MOVER method), so the interval keeps a width when
    a share is 0 or 1.
    """
    shares = [successes / total for successes, total in counts]
    bounds = [wilson(*count) for count in counts]
    below = math.hypot(*(share - low for share, (low, _) in zip(shares, bounds, strict=True)))
    above = math.hypot(*(high - share for share, (_, high) in zip(shares, bounds, strict=True)))
    total, count = sum(shares), len(counts)
    return total / count, max(0.0, (total - below) / count), min(1.0, (total + above) / count)
