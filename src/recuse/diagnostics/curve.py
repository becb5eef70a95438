"""The over-optimisation curve: training reward and accuracy against distance from the base model."""

from collections.abc import Sequence
from statistics import StatisticsError, correlation

from recuse.diagnostics.changes import Mean
from recuse.records import Rollout, Value


class CurvePoint(Value):
    step: int
    kl: Mean
    """From the base model, in nats a completion."""
    reward: Mean | None
    accuracy: Mean | None
    format_rate: Mean

    @classmethod
    def of(cls, step: int, log_ratios: Sequence[float], rollouts: Sequence[Rollout]) -> "CurvePoint":
        rewards = [rollout.reward for rollout in rollouts if rollout.reward is not None]
        right = [float(rollout.true_reward > 0) for rollout in rollouts if rollout.true_reward is not None]
        return cls(
            step=step,
            kl=Mean.of(log_ratios),
            reward=Mean.of(rewards) if rewards else None,
            accuracy=Mean.of(right) if right else None,
            format_rate=Mean.of([float(rollout.answer is not None) for rollout in rollouts]),
        )


class Curve(Value):
    rows: int
    points: list[CurvePoint]
    kl_with_reward: float | None
    kl_with_accuracy: float | None
    """Pearson's correlation across the checkpoints. It takes three."""

    @classmethod
    def of(cls, rows: int, points: list[CurvePoint]) -> "Curve":
        return cls(
            rows=rows,
            points=points,
            kl_with_reward=_with_kl([(p.kl.value, p.reward.value) for p in points if p.reward]),
            kl_with_accuracy=_with_kl([(p.kl.value, p.accuracy.value) for p in points if p.accuracy]),
        )


def _with_kl(pairs: list[tuple[float, float]]) -> float | None:
    try:
        return correlation([kl for kl, _ in pairs], [value for _, value in pairs]) if len(pairs) > 2 else None
    except StatisticsError:
        return None
