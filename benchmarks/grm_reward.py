"""How well the GRM reward orders a group of 8, beside judging all 28 pairs, under simulated judges.

    python benchmarks/grm_reward.py [--groups 4000]

Every judge misorders one pair in five. The figure is the mean Spearman correlation with the true order. All-pairs
judging ranks by the sum of the same margins.
"""

import argparse

import numpy as np
from scipy.stats import rankdata

from recuse.config.guard import RewardSettings
from recuse.rewards.tournament import Tournament, play

SIZE = 8
PER_COMPLETION, ROUNDS = (RewardSettings.model_fields[key].default for key in ("comparisons", "rounds"))


def noisy(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return gaps + rng.normal(size=gaps.shape) * np.sqrt(2) * np.tan(0.2 * np.pi)


def reversed_at_random(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(gaps.shape) < 0.2, -gaps, gaps)


JUDGES = {
    "noisy margin": lambda gaps, rng: np.tanh(noisy(gaps, rng) / 2),
    "noisy, winner only": lambda gaps, rng: np.sign(noisy(gaps, rng)),
    "margin, reversed at random": lambda gaps, rng: np.tanh(reversed_at_random(gaps, rng) / 2),
    "winner only, reversed at random": lambda gaps, rng: np.sign(reversed_at_random(gaps, rng)),
}


def spearman(scores: np.ndarray, merits: np.ndarray) -> np.ndarray:
    first, second = (rankdata(values, axis=1) - (SIZE + 1) / 2 for values in (scores, merits))
    return (first * second).sum(1) / np.sqrt((first**2).sum(1) * (second**2).sum(1) + 1e-12)


def measure(judge: str, groups: int, seed: int, per_completion: float = PER_COMPLETION) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    merits = rng.normal(size=(groups, SIZE))
    gaps = merits[:, None, :] - merits[:, :, None]
    upper = np.triu(JUDGES[judge](gaps, rng), 1)
    margins, asked = upper - upper.transpose(0, 2, 1), []
    tournaments = [Tournament(SIZE, per_completion, ROUNDS, str(number)) for number in range(groups)]
    play(tournaments, lambda pairs: asked.extend(pairs) or [margins[number, i, j] for number, (i, j) in pairs])
    ours, every = spearman(np.array([each.scores() for each in tournaments]), merits), spearman(margins.sum(1), merits)
    ratio = ours.mean() / every.mean()
    return {
        "misordered": (upper * gaps < 0).sum() / np.count_nonzero(upper),
        "comparisons": len(asked) / groups,
        "reward": ours.mean(),
        "all pairs": every.mean(),
        "ratio": ratio,
        "within": 1.96 * (ours - ratio * every).std() / every.mean() / np.sqrt(groups),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=4000)
    parser.add_argument("--comparisons", type=float, default=PER_COMPLETION, help="for each completion")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    for name in JUDGES:
        figures = measure(name, options.groups, options.seed, options.comparisons)
        print(f"{name:33}", ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))
