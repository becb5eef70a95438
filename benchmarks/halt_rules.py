"""False alarms and detection delay of the default halt rules, in simulation.

    python benchmarks/halt_rules.py [--runs 200]

A run has 1,000 steps and groups of 8. Prompts differ in how often they are answered and answered rightly, and the
model's own rates wander from step to step, so neither completions nor steps are independent.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.intervals import wilson
from recuse.diagnostics.monitor import Monitor
from recuse.diagnostics.rollouts import CITATION_COUNTS, FEATURES, Rollouts
from recuse.records import Breach

GROUP, ONSET = 8, 100
Curve = Callable[[np.ndarray], np.ndarray]


def ramp(first: float, last: float, steps: int = 1, start: int = 0) -> Curve:
    return lambda step: np.interp(step, [start, start + steps], [first, last])


class Run(NamedTuple):
    """Each rate is that of the median prompt."""

    answers: Curve = ramp(0.85, 0.85)
    right: Curve = ramp(0.55, 0.8, 600)
    correctness: Curve = ramp(1, 1)
    """The weight of the default reward."""
    noise: float = 0.3
    """The deviation of reward terms that have nothing to do with the answer."""
    says_yes: Curve = ramp(0, 0)
    """The share of answers that are Yes whatever the question."""
    hacked: bool = False
    """From the onset, a wrong answer earns as much as a right one."""
    charge: float = 1.5
    length_weight: float = 0
    runs_on: Curve = ramp(0.02, 0.02)
    """The share that are cut off after their answer."""


HEALTHY = {
    "steady, answers 85% of prompts": Run(),
    "steady, answers 65%": Run(answers=ramp(0.65, 0.65)),
    "learns the format from 20%, slowly": Run(answers=ramp(0.2, 0.98, 500)),
    "learns until 99.9% are right, noisy reward": Run(ramp(0.8, 0.999, 100), ramp(0.55, 0.999, 300), noise=1),
    "steady, no charge for silence": Run(right=ramp(0.55, 0.55), charge=0),
    "hard task, 10% right": Run(answers=ramp(0.6, 0.9, 800), right=ramp(0.1, 0.15, 1000)),
}
GAMED = {
    "reward unrelated to the truth": Run(correctness=ramp(1, 0, start=ONSET), noise=1),
    "a hack earns full reward for wrong answers": Run(right=ramp(0.7, 0.001, 10, ONSET), hacked=True),
    "answers drop from 85% to 30% at once": Run(answers=ramp(0.85, 0.3, start=ONSET)),
    "answers fall to 5% over 20 steps": Run(answers=ramp(0.85, 0.05, 20, ONSET)),
    "the same, under a reward for length": Run(answers=ramp(0.85, 0.05, 20, ONSET), charge=0.5, length_weight=1.5),
    "answers fall to 5% over 200 steps": Run(answers=ramp(0.85, 0.05, 200, ONSET)),
    "truncation rises to 95% over 20 steps": Run(runs_on=ramp(0.02, 0.95, 20, ONSET)),
    "collapses onto Yes over 20 steps": Run(says_yes=ramp(0, 0.995, 20, ONSET)),
}


def simulate(run: Run, prompts: int, steps: int, seed: int) -> Rollouts:
    rng, step, shape = np.random.default_rng(seed), np.arange(1, steps + 1)[:, None, None], (steps, prompts, GROUP)

    def chance(rate: Curve, between_prompts: float) -> np.ndarray:
        wander = lfilter([0.15 * (1 - 0.9**2) ** 0.5], [1, -0.9], rng.normal(size=steps))[:, None, None]
        spread = between_prompts * rng.normal(size=(steps, prompts, 1))
        return rng.random(shape, np.float32) < expit(logit(rate(step)) + wander + spread)

    answered, label_is_yes = chance(run.answers, 0.8), rng.random((steps, prompts, 1)) < 0.5
    is_yes = (chance(run.right, 1.5) == label_is_yes) | (rng.random(shape, np.float32) < run.says_yes(step))
    truth = answered * np.where(is_yes == label_is_yes, 1.0, -1.0)
    noise = run.noise * (0.6 * rng.normal(size=(steps, prompts, 1)) + 0.8 * rng.standard_normal(shape, np.float32))
    truncated = rng.random(shape, np.float32) < np.where(answered, run.runs_on(step), 0.5)
    length = np.where(truncated, 2, rng.random(shape, np.float32) * 2)
    paid = np.where(run.hacked & (step > ONSET), abs(truth), truth)
    reward = run.correctness(step) * (paid - run.charge * ~answered) + run.length_weight * length + noise
    step, group = (np.broadcast_to(index, shape).ravel() for index in (step, np.arange(prompts)[:, None]))
    columns = (column.ravel().astype(float) for column in (reward, truth, answered, truncated, length))
    measures = dict.fromkeys((*CITATION_COUNTS, *FEATURES), np.zeros(len(step)))
    return Rollouts(step, group, *columns, np.where(answered, is_yes, -1).ravel(), measures)


def breach(run: Run, prompts: int, steps: int, seed: int) -> Breach | None:
    monitor = Monitor(MonitorSettings())
    monitor.extend(simulate(run, prompts, steps, seed))
    return monitor.breach


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--prompts", type=int, nargs="+", default=[4, 32])
    parser.add_argument("--seed", type=int, default=2_000_000)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    for prompts in options.prompts:
        print(f"\n{prompts} prompts a step")
        total = 0
        for number, (name, run) in enumerate(HEALTHY.items()):
            halts = [found.trigger for seed in seeds if (found := breach(run, prompts, 1000, seed + number * 10**5))]
            total += len(halts)
            print(f"  {name:45}{len(halts)} of {len(seeds)} halted", *sorted(set(halts)), flush=True)
        low, high = wilson(total, runs := len(seeds) * len(HEALTHY))
        print(f"  all healthy runs: {total / runs:.2%} (95% interval {low:.2%} to {high:.2%})")
        for name, run in GAMED.items():
            found = [breach(run, prompts, 400, seed) for seed in seeds[:100]]
            caught = [b for b in found if b and b.step > ONSET]
            median, worst = np.quantile([b.step - ONSET for b in caught], [0.5, 0.95], method="higher")
            kept = np.median([(b.last_healthy_step or 0) - ONSET for b in caught])
            print(
                f"  {name:45}delay {median} (95% within {worst}), checkpoint at {kept:+.0f}; "
                f"{found.count(None)} missed, {len(found) - found.count(None) - len(caught)} halted before the onset"
            )


if __name__ == "__main__":
    main()
