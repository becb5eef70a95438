"""How few pairs of 12 models end up misordered on half of all pairs' match-ups, under designs with unfair advantages.

    python benchmarks/pairing_limits.py [--runs 1000]

The oracle knows the true ratings, and fixes the allocation that suits them before any vote is cast. The greedy design
knows how widely they are spread, refits after every few votes, and cares nothing for its intervals. Both have endless
tasks. They are the best designs found, and not proven bounds.
"""

import argparse

import numpy as np
from ranking_simulations import (
    MODELS,
    PAIRING_DESIGNS,
    SIDES,
    A,
    B,
    errors_of_all_pairs,
    misordered,
    show_errors,
    truths,
)
from scipy.special import expit

from recuse.ranking.bradley_terry import ELO_PER_LOGIT

# The precision of a prior as wide as the true ratings, and of one that only keeps the fit finite.
INFORMED, FLAT = (ELO_PER_LOGIT / 130) ** 2, 0.01
SQUARES = (SIDES[:, :, None] * SIDES[:, None]).reshape(len(A), -1)
STEPS = 400


def laplacian(weights):
    return (weights @ SQUARES).reshape(-1, MODELS, MODELS)


def of_gaps(covariance):
    return covariance.reshape(len(covariance), -1) @ SQUARES.T


def curvature(strengths, counts, ridge):
    """Each pair's chance and the information in one of its votes, and the covariance of the strengths."""
    chances = expit(strengths @ SIDES.T)
    information = chances * (1 - chances)
    return chances, information, np.linalg.inv(laplacian(counts * information) + ridge * np.eye(MODELS))


def refit(strengths, wins, counts, ridge, steps):
    for _ in range(steps):
        chances, information, covariance = curvature(strengths, counts, ridge)
        gradient = (wins - counts * chances) @ SIDES - ridge * strengths
        strengths = strengths + (covariance @ gradient[:, :, None])[:, :, 0]
    return strengths, information, covariance


def oracle(truth, matchups, rng):
    """Moves votes to the pairs where they most lower the expected number misordered, until that settles."""
    counts = np.full((len(truth), len(A)), matchups / len(A))
    for _ in range(100):
        chances, information, covariance = curvature(truth, counts, FLAT)
        variances = of_gaps(covariance)
        z = abs(truth @ SIDES.T) / np.sqrt(variances)
        counts *= np.sqrt(
            information * of_gaps(covariance @ laplacian(z * np.exp(-(z**2) / 2) / variances) @ covariance)
        )
        counts *= matchups / counts.sum(1, keepdims=True)
    counts = np.diff(counts.cumsum(1).round(), prepend=0).astype(int)
    return refit(np.zeros_like(truth), rng.binomial(counts, chances), counts, FLAT, 8)[0]


def greedy(truth, matchups, rng):
    runs, strengths = np.arange(len(truth)), np.zeros_like(truth)
    wins, counts = np.zeros((2, len(truth), len(A)))
    for step, votes in enumerate(np.diff(np.linspace(0, matchups, STEPS + 1).round()).astype(int)):
        strengths, information, covariance = refit(strengths, wins, counts, INFORMED, 1)
        variances = of_gaps(covariance)
        doubt = (1 + (strengths @ SIDES.T) ** 2 / (2 * (1.03 - step / STEPS) * variances)) ** -2 / variances**0.75
        pair = (of_gaps(covariance @ laplacian(doubt) @ covariance) / (1 / information + variances)).argmax(1)
        wins[runs, pair] += rng.binomial(votes, expit(truth[runs, A[pair]] - truth[runs, B[pair]]))
        counts[runs, pair] += votes
    return refit(strengths, wins, counts, INFORMED, 3)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, rng = parser.parse_args().runs, np.random.default_rng(5)
    for spacing, num_tasks in PAIRING_DESIGNS:
        truth, errors = truths(spacing, runs), {"all pairs": errors_of_all_pairs(num_tasks, spacing, runs)}
        for design in (oracle, greedy):
            errors[f"{design.__name__} on half"] = misordered(design(truth, len(A) * num_tasks // 2, rng), truth)
        show_errors(spacing, num_tasks, errors)
