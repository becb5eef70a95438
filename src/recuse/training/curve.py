"""Measures a run's checkpoints on held-out rows, sampled as in training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from recuse.diagnostics.curve import Curve, CurvePoint
from recuse.records import Problem
from recuse.rewards.composite import Attempt, Reward
from recuse.training.policy import Policy
from recuse.training.schedule import draw_prompts

_ROWS_PER_PASS = 16


def measure_curve(policy: Policy, adapters: Mapping[int, Path], problems: Sequence[Problem], reward: Reward) -> Curve:
    settings = reward.settings
    rows = draw_prompts(problems, min(settings.monitor.curve_rows, len(problems)), balanced=False, seed=0)
    # The GRM's reward is relative to a group, so it has no level to plot.
    reward = replace(
        reward, settings=settings.model_copy(update={"reward": settings.reward.model_copy(update={"grm": 0})})
    )
    rows.sort(key=policy.chat.prompt_ids)  # so that a pass reads what its prompts share once
    prompts, points = policy.prompts(rows), []
    for step, adapter in sorted(adapters.items()):
        policy.load_adapter(adapter)
        torch.manual_seed(settings.seed)
        completions = policy.complete(prompts, f"step {step}", settings.train.temperature)
        responses = (policy.response(row, "policy", ids) for row, ids in zip(rows, completions, strict=True))
        rollouts = reward.score(list(map(Attempt.of, rows, responses)), completions)
        ratios = []
        for start in range(0, len(rows), _ROWS_PER_PASS):
            part = slice(start, start + _ROWS_PER_PASS)
            ratios += _log_ratios(policy, prompts[part], completions[part], settings.train.temperature)
        points.append(CurvePoint.of(step, ratios, rollouts))
    return Curve.of(len(rows), points)


@torch.no_grad()
def _log_ratios(
    policy: Policy, prompts: list[list[int]], completions: list[list[int]], temperature: float
) -> list[float]:
    """Each completion's log-probability over the base model's. Their mean estimates the KL divergence."""
    own = policy.log_probabilities(prompts, completions, temperature)
    with policy.model.disable_adapter():
        ratios = own - policy.log_probabilities(prompts, completions, temperature)
    return [float(part.sum()) for part in ratios.split(list(map(len, completions)))]
