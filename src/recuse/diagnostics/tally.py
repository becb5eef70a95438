"""All that the monitor keeps of a run: for each step, sums that add up over any window."""

from typing import Any

import numpy as np

from recuse.diagnostics.intervals import Array
from recuse.diagnostics.rollouts import MAX_ANSWERS, Rollouts
from recuse.diagnostics.windows import moments, paired

# Values that differ by less than this differ by rounding alone.
FLAT = 1e-9

Tally = dict[str, Array]
"""Arrays with one entry for each step."""


def tally(rollouts: Rollouts, typical_reward: float, best_truth: float) -> Tally:
    """Rewards are summed as their distance from `typical_reward`, since fourth powers of large ones lose digits."""
    r = rollouts
    new_step = np.append(True, r.step[1:] != r.step[:-1])
    steps, groups = np.flatnonzero(new_step), np.flatnonzero(new_step | np.append(True, r.group[1:] != r.group[:-1]))
    first_groups, step_of = np.searchsorted(groups, steps), new_step.cumsum() - 1

    def by_group(values: Any) -> Array:
        return np.asarray(np.add.reduceat(values, groups, dtype=float))

    def clustered(*columns: Any) -> Array:
        return moments([by_group(column) for column in columns], first_groups)

    def average(values: Any) -> Array:
        known = ~np.isnan(values)
        return np.stack([np.add.reduceat(column, steps, dtype=float) for column in (known, np.nan_to_num(values))], 1)

    def extremes(values: Array, starts: Any, present: Any) -> Array:
        """The largest value, and the largest negated one, among those that are present."""
        both = np.where(present[:, None], np.stack([values, -values], 1), -np.inf)
        return np.asarray(np.maximum.reduceat(both, starts))

    def within_group(values: Array, present: Any) -> Array:
        values = np.where(present, values, 0)
        means = by_group(values) / np.maximum(by_group(present), 1)
        return (values - np.repeat(means, np.diff(groups, append=len(values)))).round(9)

    def paid_for(values: Array, present: Any) -> Array:
        return clustered(*paired(present, within_group(r.reward, present), within_group(values, present)))

    scored, ones = ~np.isnan(r.reward), np.ones(len(r.step))
    has_both = scored & ~np.isnan(r.true_reward)
    merit = np.nan_to_num(r.true_reward).clip(0)
    best = np.maximum.accumulate(np.maximum(np.maximum.reduceat(merit, steps), best_truth))
    has_merit, lacks_merit = by_group(has_both & (merit > 0)) > 0, by_group(has_both & (merit < best[step_of])) > 0
    checked, implausible, failed = (
        np.nan_to_num(r.measures[f"citations_{n}"]) for n in ("checked", "implausible", "failed")
    )
    named = r.answer >= 0
    answers = np.bincount(step_of[named] * MAX_ANSWERS + r.answer[named], minlength=len(steps) * MAX_ANSWERS)
    return {
        "step": r.step[steps],
        "reward": average(r.reward),
        "true_reward": average(r.true_reward),
        "refusal": average((1 - r.answered) * (1 - r.truncated)),
        "flat_groups": np.add.reduceat(extremes(r.reward, groups, scored).sum(1) < FLAT, first_groups, dtype=float),
        "format": clustered(ones, r.answered),
        "finished": clustered(ones, 1 - r.truncated),
        "wrong": clustered(r.answered, r.answered * (r.true_reward <= 0)),
        "answers": answers.reshape(-1, MAX_ANSWERS).astype(float),
        "regret": clustered(has_both, np.nan_to_num(r.reward - r.true_reward)),
        "gdm": clustered(*paired(has_both, r.reward - typical_reward, r.true_reward)),
        "merit": clustered(*paired(has_both, r.reward - typical_reward, merit)),
        "right": clustered(has_both, has_both * merit / np.maximum(best, 1)[step_of]),
        "paid_for_merit": paid_for(merit, has_both),
        "paid_for_answering": paid_for(r.answered, scored),
        "paid_for_length": paid_for(r.length, scored),
        "best_merit": best,
        "merit_groups": np.add.reduceat(np.stack([has_merit, lacks_merit], 1), first_groups, dtype=float),
        "reward_range": extremes(r.reward, steps, has_both),
        "truth_range": extremes(r.true_reward, steps, has_both),
        "merit_range": extremes(merit, steps, has_both),
        "citation_failures": clustered(checked, failed),
        "plausible": clustered(checked, checked - implausible),
        **{name: average(r.measures[name]) for name in ("citations", "legalese", "words", "cts")},
    }
