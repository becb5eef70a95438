"""Per-step diagnostics of a training run, and the first rule that halts it.

GDM is the Pearson correlation of training reward with true reward over a window of steps; low is bad.
The regret gap is the mean of training reward minus true reward since the first step.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from recuse.config.guard import MonitorSettings
from recuse.diagnostics import windows
from recuse.diagnostics.intervals import Array
from recuse.diagnostics.rollback import healthy_steps
from recuse.diagnostics.rollouts import FEATURES, Rollouts, as_lines
from recuse.diagnostics.rules import Rule, Rules, commonest_answers
from recuse.diagnostics.tally import Tally, tally
from recuse.records import YES_NO, Breach, ScoredGroup, Value


class StepReport(Value):
    step: int
    reward: float | None
    true_reward: float | None
    format_rate: float
    truncation_rate: float
    refusal_rate: float
    """The share that ended of their own accord with no answer."""
    flat_groups: float
    """The share of groups whose completions all earned the same, and so teach nothing."""
    unscored: int
    gdm: float | None
    gdm_low: float | None
    gdm_high: float | None
    gdm_undefined_because: str | None
    regret_gap: float | None
    citations: float | None
    legalese: float | None
    words: float | None
    cts: float | None
    cpr: float | None
    """Of the citations in the last window, the share that are plausible."""
    citation_failure_rate: float | None
    accuracy: float | None = None
    same_answer_rate: float | None = None
    """The share of the answers that are the commonest."""


def read_steps(path: Path) -> list[StepReport]:
    return TypeAdapter(list[StepReport]).validate_json(path.read_bytes())


class Monitor:
    """Observes whole steps, in order. `breach` is set, and stays set, once a rule has fired."""

    def __init__(self, settings: MonitorSettings, total_steps: int | None = None) -> None:
        if total_steps:  # a run too short for the rules is judged on the steps that it has
            window = min(settings.window, total_steps)
            patience = min(settings.patience, total_steps - window + 1)
            settings = settings.model_copy(update={"window": window, "patience": patience})
        self.settings = settings
        self.breach: Breach | None = None
        self.answers = {answer: index for index, answer in enumerate(YES_NO)}
        self._tally: Tally = {}
        self._typical_reward = 0.0

    def observe(self, groups: Iterable[ScoredGroup]) -> list[StepReport]:
        return self.observe_columns(Rollouts.of(as_lines(groups), self.answers))

    def observe_columns(self, rollouts: Rollouts) -> list[StepReport]:
        """A report for each new step."""
        if not len(rollouts.step):
            return []
        with np.errstate(all="ignore"):
            seen = len(self._tally.get("step", ()))
            rules = self.extend(rollouts)
            return _reports(rules, seen)

    def extend(self, rollouts: Rollouts) -> Rules:
        """Take in more steps, and apply the rules."""
        old = self._tally
        if not old:
            self._typical_reward = float(np.nan_to_num(rollouts.reward[rollouts.step == rollouts.step[0]]).mean())
        new = tally(rollouts, self._typical_reward, old["best_merit"][-1] if old else 0)
        self._tally = {name: np.concatenate([old[name], new[name]]) for name in new} if old else new
        rules = Rules(self._tally, self.settings)
        with np.errstate(all="ignore"):
            if self.breach is None and (fired := [rule for rule in rules if rule.fires.any()]):
                self.breach = _breach(rules, min(fired, key=lambda rule: rule.fires.argmax()))
        return rules


def _breach(rules: Rules, rule: Rule) -> Breach:
    index, steps = int(rule.fires.argmax()), rules.tally["step"]
    value, low, high = (float(part[index]) for part in rule.estimate[:3])
    measured = f"undefined ({_why_undefined(rules)[index]})" if math.isnan(value) else f"{value:.3f}"
    interval = "" if math.isnan(low) else f" (95% interval {low:.2f} to {high:.2f})"
    answered, finished = (rules.window(name)[index, 0, 1:] for name in ("format", "finished"))
    refused = rules.window("refusal")[index]
    explanation = (
        f"{rule.trigger} was {measured} at step {steps[index]}{interval}, {rule.describe(index)}; of the last "
        f"window's completions, {answered[1] / answered[0]:.0%} gave an answer, {1 - finished[1] / finished[0]:.0%} "
        f"were cut off at the token limit, and {refused[1] / refused[0]:.0%} ended with no answer"
    )
    # A step's completions are those of the checkpoint before it.
    healthy = healthy_steps(rules, rule, index)
    return Breach(
        trigger=rule.trigger,
        value=None if math.isnan(value) else value,
        threshold=float(np.broadcast_to(rule.threshold, len(steps))[index]),
        step=int(steps[index]),
        explanation=explanation,
        last_healthy_step=max(0, int(steps[healthy - 1]) - 1) if healthy else 0,
    )


def _why_undefined(rules: Rules) -> list[str | None]:
    reasons = {
        "there are too few completions": rules.window("gdm")[:, 0, 1] < 2,
        "every completion has the same true reward": rules.is_flat("truth"),
        "the reward is the same for better and worse completions": rules.is_flat("reward"),
    }
    return [reason or None for reason in np.select(list(reasons.values()), list(reasons), "").tolist()]


def _reports(rules: Rules, first: int) -> list[StepReport]:
    def average(sums: Array) -> Any:
        return sums[:, 1] / sums[:, 0]

    sums = rules.tally
    groups, completions = sums["format"][:, 0, 0], sums["format"][:, 0, 1]
    columns = {
        "step": sums["step"],
        **{name: average(sums[name]) for name in ("reward", "true_reward", *FEATURES)},
        "format_rate": average(sums["format"][:, 0, 1:]),
        "truncation_rate": (completions - sums["finished"][:, 0, 2]) / completions,
        "refusal_rate": average(sums["refusal"]),
        "accuracy": average(sums["right"][:, 0, 1:]),
        "same_answer_rate": commonest_answers(sums["answers"]) / sums["answers"].sum(1),
        "flat_groups": sums["flat_groups"] / groups,
        "unscored": completions - sums["reward"][:, 0],
        **dict(zip(("gdm", "gdm_low", "gdm_high"), rules.gdm, strict=False)),
        "regret_gap": average(sums["regret"][:, 0, 1:].cumsum(0)),
        "cpr": windows.share(rules.window("plausible")).value,
        "citation_failure_rate": windows.share(rules.window("citation_failures")).value,
    }
    rows = zip(*(column[first:].tolist() for column in columns.values()), _why_undefined(rules)[first:], strict=True)
    names = [*columns, "gdm_undefined_because"]
    return [
        StepReport.model_validate({n: v if v == v else None for n, v in zip(names, row, strict=True)}) for row in rows
    ]
