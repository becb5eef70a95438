"""How well the GRM reward orders a group of 8, beside judging all 28 pairs, under simulated judges.

    python benchmarks/grm_reward.py [--groups 4000] [--informed]

Every judge misorders one pair in five. The figure is the mean Spearman correlation with the true order. All-pairs
judging ranks by the sum of the same margins. --informed replaces the reward by a Bayesian method that is told how a
winner-only judge errs and how merits are spread, and that sees each verdict before it chooses the next pair.
"""

import argparse

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

from recuse.config.guard import RewardSettings
from recuse.rewards.tournament import Tournament, play

SIZE = 8
FIRST, SECOND = np.triu_indices(SIZE, 1)
NOISE = np.sqrt(2) * np.tan(0.2 * np.pi)
PER_COMPLETION, ROUNDS = (RewardSettings.model_fields[key].default for key in ("comparisons", "rounds"))


def noisy(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return gaps + rng.normal(size=gaps.shape) * NOISE


def reversed_at_random(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(gaps.shape) < 0.2, -gaps, gaps)


JUDGES = {
    "noisy margin": lambda gaps, rng: np.tanh(noisy(gaps, rng) / 2),
    "noisy, winner only": lambda gaps, rng: np.sign(noisy(gaps, rng)),
    "margin, reversed at random": lambda gaps, rng: np.tanh(reversed_at_random(gaps, rng) / 2),
    "winner only, reversed at random": lambda gaps, rng: np.sign(reversed_at_random(gaps, rng)),
}
CHANCE_OF_A_WIN = {
    "noisy, winner only": lambda gaps: ndtr(gaps / NOISE),
    "winner only, reversed at random": lambda gaps: np.where(gaps > 0, 0.8, 0.2),
}


def spearman(scores: np.ndarray, merits: np.ndarray) -> np.ndarray:
    first, second = (rankdata(values, axis=1) - (SIZE + 1) / 2 for values in (scores, merits))
    return (first * second).sum(1) / np.sqrt((first**2).sum(1) * (second**2).sum(1) + 1e-12)


def by_tournament(margins: np.ndarray, per_completion: float, rounds: int) -> tuple[np.ndarray, float]:
    """The scores, and the comparisons that a group took."""
    tournaments, asked = [Tournament(SIZE, per_completion, rounds, str(n)) for n in range(len(margins))], []
    play(tournaments, lambda pairs: asked.extend(pairs) or [margins[number, i, j] for number, (i, j) in pairs])
    return np.array([each.scores() for each in tournaments]), len(asked) / len(margins)


def by_posterior(margins: np.ndarray, judge: str, comparisons: int, rng: np.random.Generator) -> np.ndarray:
    """Expected ranks, over a weighted sample of possible merits. Each comparison takes most from their variance."""
    merits = rng.normal(size=(20_000, SIZE))
    ranks = rankdata(merits, axis=1).astype(np.float32)
    chances = CHANCE_OF_A_WIN[judge](merits[:, SECOND] - merits[:, FIRST]).astype(np.float32)
    products = (chances[:, :, None] * ranks[:, None]).reshape(len(merits), -1)
    wins, groups = margins[:, FIRST, SECOND] > 0, np.arange(len(margins))
    weights, asked = np.ones((len(margins), len(merits)), np.float32), np.zeros_like(wins)
    for _ in range(comparisons):
        weights /= weights.sum(1, keepdims=True)
        chance = weights @ chances
        covariance = (weights @ products).reshape(*wins.shape, SIZE) - chance[:, :, None] * (weights @ ranks)[:, None]
        pair = np.where(asked, -1, (covariance**2).sum(2) / (chance * (1 - chance))).argmax(1)
        asked[groups, pair] = True
        weights *= abs(chances.T[pair] - ~wins[groups, pair, None])
    return weights @ ranks


def measure(
    judge: str,
    groups: int,
    seed: int,
    per_completion: float = PER_COMPLETION,
    rounds: int = ROUNDS,
    informed: bool = False,
) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    merits = rng.normal(size=(groups, SIZE))
    gaps = merits[:, None, :] - merits[:, :, None]
    upper = np.triu(JUDGES[judge](gaps, rng), 1)
    margins = upper - upper.transpose(0, 2, 1)
    if informed:
        comparisons, batches = min(len(FIRST), int(SIZE * per_completion)), np.split(margins, range(500, groups, 500))
        scores = np.concatenate([by_posterior(batch, judge, comparisons, rng) for batch in batches])
    else:
        scores, comparisons = by_tournament(margins, per_completion, rounds)
    ours, every = spearman(scores, merits), spearman(margins.sum(1), merits)
    ratio = ours.mean() / every.mean()
    return {
        "misordered": (upper * gaps < 0).sum() / np.count_nonzero(upper),
        "comparisons": comparisons,
        "reward": ours.mean(),
        "all pairs": every.mean(),
        "ratio": ratio,
        "within": 1.96 * (ours - ratio * every).std() / every.mean() / np.sqrt(groups),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=4000)
    parser.add_argument("--comparisons", type=float, default=PER_COMPLETION, help="for each completion")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--informed", action="store_true")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    for name in CHANCE_OF_A_WIN if options.informed else JUDGES:
        figures = measure(name, options.groups, options.seed, options.comparisons, options.rounds, options.informed)
        print(f"{name:33}", ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))
