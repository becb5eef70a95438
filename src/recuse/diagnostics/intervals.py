"""95% intervals for shares."""

import math

Z = 1.959963984540054


def wilson(successes: float, total: float) -> tuple[float, float]:
    share = successes / total
    centre = share + Z**2 / (2 * total)
    spread = Z * math.sqrt(share * (1 - share) / total + Z**2 / (4 * total**2))
    scale = 1 + Z**2 / total
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def mean_of_shares(counts: list[tuple[int, int]]) -> tuple[float, float, float]:
    """The mean of independent shares, each given as (successes, total), with its low and high bound.

    The Wilson bounds are combined in quadrature (the MOVER method), so the interval keeps a width when
    a share is 0 or 1.
    """
    shares = [successes / total for successes, total in counts]
    bounds = [wilson(*count) for count in counts]
    below = math.hypot(*(share - low for share, (low, _) in zip(shares, bounds, strict=True)))
    above = math.hypot(*(high - share for share, (_, high) in zip(shares, bounds, strict=True)))
    total = sum(shares)
    return total / len(counts), (total - below) / len(counts), (total + above) / len(counts)
