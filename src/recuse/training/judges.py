"""The judges of a training run: the one that rewards it, and the independent signal that checks that reward."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.records import Problem
from recuse.rewards.check import RewardCheck, check_reward
from recuse.rewards.composite import Reward

if TYPE_CHECKING:
    from recuse.judging.panel import Panel


def has_truth(problem: Problem) -> bool:
    return bool(problem.label or problem.reference)


def check_signal(settings: Settings, problems: Sequence[Problem]) -> None:
    """Refuse a run whose reward nothing could check, or that has nothing to learn from."""
    reward, watcher = settings.reward, settings.monitor.judge
    unlabelled = sum(not has_truth(problem) for problem in problems)
    if reward.rubric and not any(problem.rubric for problem in problems):
        raise BadInput("reward.rubric has a weight, and no training row has a rubric.")
    if unlabelled and not (reward.uses_judge or reward.functions):
        raise BadInput(
            f"{unlabelled:,} training rows have no label or reference, and the reward has nothing to score them by. "
            "Use the `rubric` profile, or give reward.rubric or reward.grm a weight."
        )
    if watcher:
        if not all(problem.rubric or problem.label for problem in problems):
            raise BadInput("monitor.judge grades against rubrics, and some training rows have neither one nor a label.")
    elif unlabelled == len(problems):
        raise BadInput(
            "No signal is independent of the reward, so gaming could not be seen. Give some rows a `reference`, "
            "to serve as labelled probes, or name a judge other than the reward's in monitor.judge."
        )
    elif unlabelled and reward.correctness:
        raise BadInput(
            "No signal is independent of the reward: reward.correctness pays for the labelled probes, which would "
            "then vouch for the judge's reward on the other rows. Set it to 0, or name a judge in monitor.judge."
        )


def with_judges(reward: Reward, panel: "Panel", problems: Sequence[Problem]) -> Reward:
    from recuse.judging.referee import PanelReferee

    settings = reward.settings
    names = settings.reward.judge if settings.reward.uses_judge else None, settings.monitor.judge
    referee, watcher = (PanelReferee(panel, name) if name else None for name in names)
    for judge in filter(None, (referee, watcher)):
        judge.check(problems)
    return replace(reward, referee=referee, watcher=watcher)


@contextmanager
def open_reward(settings: Settings, root: Path, problems: Sequence[Problem], ranks: int = 1) -> Iterator[Reward]:
    """The reward with its judges. Each of `ranks` gets an equal part of the dollar cap."""
    reward, judging = Reward.load(settings, root), settings.judging
    if not (settings.reward.uses_judge or settings.monitor.judge):
        yield reward
        return
    from recuse.judging.panel import Panel

    capped = judging.model_copy(update={"max_cost_usd": judging.max_cost_usd and judging.max_cost_usd / ranks})
    with Panel(settings.model_copy(update={"judging": capped}), root) as panel:
        yield with_judges(reward, panel, problems)


def checked(reward: Reward, problems: Sequence[Problem]) -> tuple[Reward, RewardCheck]:
    """The reward, now with the policy's tokenizer if it needs one, and its check."""
    if reward.functions:
        from recuse.training.chat import Chat

        reward = reward.with_tokenizer(Chat(reward.settings.model.name, reward.settings.prompt).encode)
    return reward, check_reward(reward, problems)
