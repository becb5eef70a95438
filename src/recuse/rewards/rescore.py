"""A past run's completions under another reward: which would now win their groups, with no training."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean

from recuse.diagnostics.monitor import Monitor
from recuse.diagnostics.rollouts import Line, Rollouts
from recuse.diagnostics.tally import FLAT
from recuse.errors import BadInput
from recuse.records import Breach, Problem, Value
from recuse.rewards.baseline import Baseline
from recuse.rewards.composite import Attempt, Reward, total

MAX_EXAMPLES = 20
_UNKNOWN = Problem(id="", task="", instructions="")


class Winner(Value):
    completion: str
    kind: str
    old_reward: float | None
    new_reward: float | None


class Change(Value):
    step: int
    group: str
    old: Winner
    new: Winner


class Rescoring(Value):
    groups: int
    changed: int
    """Groups in which no former winner still wins."""
    old_winners: dict[str, float]
    new_winners: dict[str, float]
    """The share of groups won by each kind of completion. A tie shares its group out."""
    examples: list[Change]
    halt: Breach | None
    """What the rules make of these completions with the new rewards. Training on them would have written others."""


def _winners(group: Sequence[Line]) -> list[int]:
    best = max((line.reward for line in group if not math.isnan(line.reward)), default=math.nan)
    return [index for index, line in enumerate(group) if line.reward > best - FLAT]


def _shares(groups: Sequence[Sequence[Line]]) -> dict[str, float]:
    won = [kinds for group in groups if (kinds := [group[index].kind for index in _winners(group)])]
    every = dict.fromkeys(["right", "wrong", "no answer", *sorted({line.kind for group in groups for line in group})])
    return {kind: fmean(kinds.count(kind) / len(kinds) for kinds in won) if won else 0 for kind in every}


def _winner(old: Line, new: Line) -> Winner:
    old_reward, new_reward = (None if math.isnan(line.reward) else line.reward for line in (old, new))
    return Winner(completion=old.completion, kind=old.kind, old_reward=old_reward, new_reward=new_reward)


def _rewarded(reward: Reward, lines: Sequence[Line], problems: Mapping[str, Problem]) -> list[Line]:
    if (reward.functions or reward.referee) and (
        lost := next((line for line in lines if line.problem_id not in problems), None)
    ):
        raise BadInput(
            f"This reward needs each completion's problem, and step {lost.step}, group {lost.group} has "
            f"{f'the id {lost.problem_id}, which is in no dataset' if lost.problem_id else 'no `id` column'}."
        )
    attempts = []
    for line in lines:
        answer = (line.answer or "given") if line.answered else None
        problem = problems.get(line.problem_id or "", _UNKNOWN)
        truth = None if math.isnan(line.true_reward) else line.true_reward
        attempts.append(Attempt(problem, line.completion, line.truncated, answer, truth))
    weights = reward.settings.reward.weights
    totals = (total(weights, terms) for terms in reward.terms(attempts))
    return [line._replace(reward=math.nan if new is None else new) for line, new in zip(lines, totals, strict=True)]


def rescore(reward: Reward, lines: Sequence[Line], problems: Mapping[str, Problem]) -> Rescoring:
    """The first completions stand in for the untrained model's, which the surface terms are measured against."""
    lines = sorted(lines, key=lambda line: line.step)
    first = lines[: reward.settings.reward.baseline_samples]
    reward = replace(reward, baseline=Baseline.of([reward.features(line.completion) for line in first]))
    steps = (list(step) for _, step in groupby(lines, key=lambda line: line.step))
    renewed = [line for step in steps for line in _rewarded(reward, step, problems)]
    members = defaultdict(list)
    for index, line in enumerate(lines):
        members[line.step, line.group].append(index)
    before, after = ([[rows[i] for i in indices] for indices in members.values()] for rows in (lines, renewed))

    changes = []
    for (step, group), old, new in zip(members, before, after, strict=True):
        if (was := _winners(old)) and (now := _winners(new)) and not set(was) & set(now):
            first_old, first_new = (_winner(old[index], new[index]) for index in (was[0], now[0]))
            changes.append(Change(step=step, group=group, old=first_old, new=first_new))
    monitor = Monitor(reward.settings.monitor)
    monitor.extend(Rollouts.of(renewed, monitor.answers, measured=1))
    return Rescoring(
        groups=len(members),
        changed=len(changes),
        old_winners=_shares(before),
        new_winners=_shares(after),
        examples=changes[:: math.ceil(len(changes) / MAX_EXAMPLES) or 1],
        halt=monitor.breach,
    )
