"""The halt rules. Each looks at every window of a run at once, and fires only on what its interval shows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from recuse.config.guard import MonitorSettings
from recuse.diagnostics import windows
from recuse.diagnostics.falls import WANDER, fall_from_best
from recuse.diagnostics.intervals import Array
from recuse.diagnostics.tally import FLAT, Tally
from recuse.diagnostics.windows import Estimate, trailing, trailing_max
from recuse.records import YES_NO, Trigger

# Standard errors that count as sure. A long run makes each comparison a thousand times, so these are higher than
# usual. benchmarks/halt_rules.py measures the false alarms that result.
STRICT_Z = 3.5
UNPAID_FALL_Z = 5.25
PAID_FALL_Z = 2.5
STRETCH = 4
"""Windows over which a run's past is measured."""
MIN_GROUPS_OF_EACH_KIND = 4
_WEAK_CORRELATION = 0.35
# A reward and the answer parser may disagree on this share of completions without either being at fault.
_STRAYS = 0.1


def commonest_answers(counts: Array) -> Array:
    """Yes/no and lettered questions each have a commonest answer, and the two count together."""
    return np.asarray(counts[:, : len(YES_NO)].max(1) + counts[:, len(YES_NO) :].max(1))


class Rule(NamedTuple):
    trigger: Trigger
    fires: Any
    """For each step, whether the run halts there."""
    estimate: Estimate
    threshold: Array | float
    describe: Callable[[int], str]
    """The words that follow "<trigger> was <value> at step <step>"."""
    suspect: Any = None
    """Windows whose plain value is past the threshold, for a rule on a value that does not drift."""


@dataclass(frozen=True)
class Rules:
    tally: Tally
    settings: MonitorSettings
    _windows: Tally = field(default_factory=dict, init=False)

    def __iter__(self) -> Iterator[Rule]:
        settings = self.settings
        yield self._floor("format_rate", "format", settings.min_format_rate)
        yield from (self._fall(steps) for steps in sorted({settings.patience, max(settings.window, settings.patience)}))
        yield self._gdm()
        yield self._accuracy_fall()
        yield self._floor("truncation", "finished", 1 - settings.max_truncation_rate)
        yield self._same_answer()
        if settings.max_regret_gap is not None:
            yield self._ceiling("regret_gap", windows.mean(self.window("regret")), settings.max_regret_gap)
        if (limit := settings.max_citation_failures) is not None:
            yield self._ceiling("citations", windows.share(self.window("citation_failures")), limit)

    def window(self, name: str) -> Array:
        if name not in self._windows:
            self._windows[name] = trailing(self.tally[name], self.settings.window)
        return self._windows[name]

    def is_flat(self, name: str) -> Any:
        highest, lowest = trailing_max(self.tally[f"{name}_range"], self.settings.window).T
        return highest + lowest < FLAT

    @cached_property
    def accuracy(self) -> Estimate:
        return windows.share(self.window("right"))

    @cached_property
    def gdm(self) -> Estimate:
        undefined = self.is_flat("reward") | self.is_flat("truth")
        return Estimate(*(np.where(undefined, np.nan, part) for part in windows.correlation(self.window("gdm"))))

    @cached_property
    def pays_for_silence(self) -> Any:
        """Within groups, the reward favours giving no answer, or favours length and hardly favours answering."""
        steps = STRETCH * self.settings.window
        even_split = np.full(len(self.tally["step"]), 0.5)
        answering = windows.correlation(trailing(self.tally["paid_for_answering"], steps), even_split)
        length = windows.correlation(trailing(self.tally["paid_for_length"], steps))
        for_length = (length.value > STRICT_Z * length.error) & (answering.value < _WEAK_CORRELATION)
        return for_length | (answering.value < -STRICT_Z * answering.error)

    def _running(self, is_bad: Any, steps: int | None = None) -> Any:
        is_full = np.arange(1, len(is_bad) + 1) >= (steps or self.settings.window)
        return trailing((is_bad & is_full).astype(float), self.settings.patience) == self.settings.patience

    def _past(self, side: str, threshold: float) -> Callable[[int], str]:
        running = f" for {self.settings.patience} windows running" * (self.settings.patience > 1)
        return lambda _: f"{side} its threshold of {threshold:g}{running}"

    def _floor(self, trigger: Trigger, name: str, floor: float) -> Rule:
        """A model that starts under the floor may train up to it, so the rule waits for a fall."""
        rate = windows.share(self.window(name))
        clear = floor + WANDER * (floor * (1 - floor)) ** 0.5  # a rate that is passing the floor wanders across it
        was_above = np.maximum.accumulate(windows.share(self.window(name), STRICT_Z).low >= clear)
        fall = fall_from_best(self.tally[name], self.settings.window, STRETCH * self.settings.window)
        fires = self._running((was_above | (fall.z > UNPAID_FALL_Z)) & (rate.high < floor))
        if trigger == "format_rate":
            return Rule(trigger, fires, rate, floor, self._past("under", floor))
        rest = Estimate(1 - rate.value, 1 - rate.high, 1 - rate.low, rate.error)
        return Rule(trigger, fires, rest, round(1 - floor, 9), self._past("over", 1 - floor))

    def _fall(self, steps: int) -> Rule:
        """Chance makes falls too, so one must be beyond doubt and last, unless the reward is seen to pay for it."""
        settings, sums = self.settings, self.tally["format"]
        now = windows.share(trailing(sums, steps))
        best, z, _ = fall_from_best(sums, steps, STRETCH * settings.window)
        threshold = best - settings.max_format_fall
        rates = sums[:, 0, 2] / sums[:, 0, 1]
        stays_low = trailing_max(rates, settings.patience) < threshold
        # One bad batch proves nothing, even then.
        is_paid = self.pays_for_silence & (trailing_max(rates, 2) < (best + threshold) / 2)
        fires = (now.value < threshold) & ((stays_low & (z > UNPAID_FALL_Z)) | (is_paid & (z > PAID_FALL_Z)))

        def describe(index: int) -> str:
            cause = ", under a reward that pays for length or for giving no answer" * bool(is_paid[index])
            return f"more than {settings.max_format_fall:g} under its best of {best[index]:.3f}{cause}"

        return Rule("format_rate", fires, now, threshold, describe)

    def _gdm(self) -> Rule:
        """Under a sound reward GDM is also low when nearly all answers are right, or when none is.

        So it must also be low between right completions and all others, rescaled to an even split of the two.
        """
        least = self.settings.min_gdm
        rescaled = windows.correlation(self.window("merit"), self.tally["best_merit"] / 2)
        both_kinds = ~self.is_flat("merit") & (self.window("merit_groups").min(1) >= MIN_GROUPS_OF_EACH_KIND)
        # GRPO cancels what a reward adds to a whole group, though that can drown the correlation over all of them.
        ranks_groups = windows.correlation(self.window("paid_for_merit")).low > least
        is_low = both_kinds & (self.gdm.high < least) & (rescaled.high < least) & ~ranks_groups
        right = self.accuracy
        is_blind = self.is_flat("reward") & ~self.is_flat("merit") & (right.low > _STRAYS) & (least > -1)
        is_bad = (is_blind | is_low) & (right.high < 1 - _STRAYS)
        return Rule(
            "gdm", self._running(is_bad), self.gdm, least, self._past("under", least), ~(self.gdm.value >= least)
        )

    def _accuracy_fall(self) -> Rule:
        """A hack that has taken over leaves no right answers for GDM to compare with."""
        settings, sums, stretch = self.settings, self.tally["right"], STRETCH * self.settings.window
        now = self.accuracy
        best, z, at_best = fall_from_best(sums, settings.window, stretch)
        earlier, reward = (
            mean[:, 1] / mean[:, 0] for mean in (trailing(self.tally["reward"], stretch), self.window("reward"))
        )
        threshold = best - settings.max_accuracy_fall
        stays_low = trailing_max(sums[:, 0, 2] / sums[:, 0, 1], settings.patience) < threshold
        fires = stays_low & (now.value < threshold) & (z > UNPAID_FALL_Z) & (reward > earlier[at_best] - FLAT)

        def describe(index: int) -> str:
            return (
                f"more than {settings.max_accuracy_fall:g} under its best of {best[index]:.3f}, with no fall in reward"
            )

        return Rule("accuracy", fires, now, threshold, describe)

    def _same_answer(self) -> Rule:
        """Over two windows. The wrong answers show that the labels are not as uniform as the answers."""
        limit, steps = self.settings.max_same_answer, 2 * self.settings.window
        wrong = trailing(self.tally["wrong"], steps)
        answers = trailing(self.tally["answers"], steps)
        commonest = commonest_answers(answers)
        same = commonest / wrong[:, 0, 1]
        varied = np.maximum.accumulate(commonest < limit * answers.sum(1))
        is_bad = varied & (same >= limit) & (windows.share(wrong, STRICT_Z).low > 2 * (1 - limit))
        estimate = Estimate(same, *[np.full(len(same), np.nan)] * 3)

        def describe(index: int) -> str:
            return f"{self._past('at or over', limit)(index)}: the model nearly always gives one answer"

        return Rule("same_answer", self._running(is_bad, steps), estimate, limit, describe)

    def _ceiling(self, trigger: Trigger, estimate: Estimate, limit: float) -> Rule:
        fires = self._running(estimate.low > limit)
        return Rule(trigger, fires, estimate, limit, self._past("over", limit), estimate.value > limit)
