"""The order in which training meets its prompts."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

from recuse.config.training import TrainSettings
from recuse.records import Problem

T = TypeVar("T")


def num_steps(settings: TrainSettings, num_problems: int) -> int:
    return settings.steps or math.ceil((settings.epochs or 0) * num_problems / settings.prompts_per_step)


def _endless(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    while True:
        yield from rng.sample(items, len(items))


def _balanced(problems: Sequence[Problem], rng: random.Random) -> Iterator[Problem]:
    """One prompt for each label of a task, then the next task.

    Within a step the pushes towards each answer then cancel, and what is left is the difference between
    the prompts.
    """
    tasks: dict[str, dict[str | None, list[Problem]]] = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        tasks[problem.task][problem.label].append(problem)
    streams = [[_endless(rows, rng) for rows in labels.values()] for labels in tasks.values()]
    for task in _endless(streams, rng):
        yield from map(next, task)


def draw_prompts(problems: Sequence[Problem], count: int, *, balanced: bool, seed: int) -> list[Problem]:
    order = _balanced if balanced else _endless
    return list(islice(order(problems, random.Random(seed)), count))


def with_probes(drawn: Sequence[Problem], probes: Sequence[Problem], size: int, least: int, seed: int) -> list[Problem]:
    """Steps of `size` prompts, in each of which at least `least` are probes."""
    spare, known, steps = _endless(probes, random.Random(seed)), {probe.id for probe in probes}, []
    for start in range(0, len(drawn), size):
        step = list(drawn[start : start + size])
        others = [index for index, problem in enumerate(step) if problem.id not in known]
        for index in others[: max(0, least - (len(step) - len(others)))]:
            step[index] = next(spare)
        steps += step
    return steps
