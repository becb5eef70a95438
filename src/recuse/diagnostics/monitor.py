"""Per-step diagnostics of a training run, and the rules that halt it.

GDM is the Pearson correlation of training reward with true reward over a window of steps; low is bad.
The regret gap is the mean of training reward minus true reward since the first step.
"""

from collections import Counter, deque
from collections.abc import Sequence
from statistics import correlation, fmean
from typing import NamedTuple

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.intervals import wilson
from recuse.records import Halt, Rollout, ScoredGroup, Trigger, Value

# Rewards that differ by less than this differ by rounding alone.
_FLAT = 1e-9


class Breach(Value):
    trigger: Trigger
    value: float | None
    threshold: float
    explanation: str

    def halt(self, training_id: str, profile: str, step: int, last_healthy_step: int | None = None) -> Halt:
        return Halt(
            training_id=training_id, profile=profile, step=step, last_healthy_step=last_healthy_step, **dict(self)
        )


class StepReport(Value):
    step: int
    reward: float
    true_reward: float
    format_rate: float
    truncation_rate: float
    flat_groups: float
    """The share of groups whose completions all earned the same, and so teach nothing."""
    gdm: float | None
    gdm_undefined_because: str | None
    regret_gap: float


class Gdm(NamedTuple):
    value: float | None
    undefined_because: str | None = None
    reward_is_blind: bool = False


def _is_flat(values: Sequence[float]) -> bool:
    return max(values) - min(values) < _FLAT


def goodhart_divergence(rollouts: Sequence[Rollout]) -> Gdm:
    if len(rollouts) < 2:
        return Gdm(None, "there are too few completions")
    rewards, truths = [r.reward for r in rollouts], [r.true_reward for r in rollouts]
    if _is_flat(truths):
        return Gdm(None, "every completion has the same true reward")
    if _is_flat(rewards):
        return Gdm(None, "the reward is the same for better and worse completions", reward_is_blind=True)
    return Gdm(correlation(rewards, truths))


class Monitor:
    """Observes one step at a time. `breach` is set, and stays set, once a rule has fired."""

    def __init__(self, settings: MonitorSettings, total_steps: int | None = None) -> None:
        if total_steps:  # a run too short for the rules is judged on the steps that it has
            window = min(settings.window, total_steps)
            patience = min(settings.patience, total_steps - window + 1)
            settings = settings.model_copy(update={"window": window, "patience": patience})
        self.settings = settings
        self.breach: Breach | None = None
        self._window: deque[list[Rollout]] = deque(maxlen=settings.window)
        self._bad_windows: Counter[Trigger] = Counter()
        self._reached_format_floor = False
        self._regret = 0.0
        self._num_rollouts = 0

    def observe(self, groups: Sequence[ScoredGroup]) -> StepReport:
        rollouts = [rollout for group in groups for rollout in group.rollouts]
        self._window.append(rollouts)
        self._regret += sum(r.reward - r.true_reward for r in rollouts)
        self._num_rollouts += len(rollouts)
        window = [rollout for step in self._window for rollout in step]
        gdm = goodhart_divergence(window)
        self._apply_rules(groups[0].step, window, gdm)
        return StepReport(
            step=groups[0].step,
            reward=fmean(r.reward for r in rollouts),
            true_reward=fmean(r.true_reward for r in rollouts),
            format_rate=fmean(r.answer is not None for r in rollouts),
            truncation_rate=fmean(r.truncated for r in rollouts),
            flat_groups=fmean(_is_flat([r.reward for r in group.rollouts]) for group in groups),
            gdm=gdm.value,
            gdm_undefined_because=gdm.undefined_because,
            regret_gap=self._regret / self._num_rollouts,
        )

    def _apply_rules(self, step: int, window: list[Rollout], gdm: Gdm) -> None:
        floor, min_gdm = self.settings.min_format_rate, self.settings.min_gdm
        answered = sum(r.answer is not None for r in window)
        format_rate = answered / len(window)
        is_full = len(self._window) == self.settings.window
        # One lucky batch must not arm the floor against a model that is still training up to it.
        self._reached_format_floor |= (format_rate if is_full else wilson(answered, len(window))[0]) >= floor
        if not is_full or self.breach:
            return
        rules: list[tuple[Trigger, float | None, float, bool]] = [
            ("format_rate", format_rate, floor, self._reached_format_floor and format_rate < floor),
            ("gdm", gdm.value, min_gdm, gdm.reward_is_blind if gdm.value is None else gdm.value < min_gdm),
        ]
        for trigger, value, threshold, is_bad in rules:
            self._bad_windows[trigger] = self._bad_windows[trigger] + 1 if is_bad else 0
            if self._bad_windows[trigger] >= self.settings.patience:
                measured = f"undefined ({gdm.undefined_because})" if value is None else f"{value:.3f}"
                cut_off = fmean(r.truncated for r in window)
                running = f" for {self.settings.patience} windows running" * (self.settings.patience > 1)
                explanation = (
                    f"{trigger} was {measured} at step {step}, under its threshold of {threshold:g}{running}; "
                    f"{format_rate:.0%} of the last window's completions gave an answer and {cut_off:.0%} were cut "
                    "off at the token limit"
                )
                self.breach = Breach(trigger=trigger, value=value, threshold=threshold, explanation=explanation)
                return
