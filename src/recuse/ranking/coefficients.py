"""Coefficients of agreement as functions of sums over match-ups, the form that the jackknife takes."""

import numpy as np

from recuse.ranking.votes import Floats


def panel_sums(agreeing: Floats, counts: Floats) -> Floats:
    """From each match-up's share of agreeing pairs, and its votes for each outcome."""
    size = counts.sum(axis=1)
    return np.vstack([np.ones(len(size)), agreeing, size * agreeing, counts.T / size, counts.T])


def _beyond_chance(observed: Floats, expected: Floats) -> Floats:
    return np.where(expected < 1 - 1e-12, (observed - expected) / (1 - expected), np.nan)


def raw(sums: Floats) -> Floats:
    return np.asarray(sums[1] / sums[0])


def fleiss(sums: Floats) -> Floats:
    """Every match-up weighs the same, whatever the size of its panel."""
    shares, _ = np.split(sums[3:], 2)
    return _beyond_chance(raw(sums), ((shares / sums[0]) ** 2).sum(axis=0))


def krippendorff(sums: Floats) -> Floats:
    """For nominal values. Every vote weighs the same."""
    _, counts = np.split(sums[3:], 2)
    total = counts.sum(axis=0)
    return _beyond_chance(sums[2] / total, (counts * (counts - 1)).sum(axis=0) / (total * (total - 1)))


def cohen(sums: Floats) -> Floats:
    """The sums are of match-ups, of agreements, and of each rater's votes for each outcome."""
    one, other = np.split(sums[2:] / sums[0], 2)
    return _beyond_chance(raw(sums), (one * other).sum(axis=0))
