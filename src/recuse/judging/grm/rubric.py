"""The criteria that depend only on the task. They are written once, or taken from its expert rubric."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel, Field

from recuse.judging.grm.agent import Agent, system_prompt
from recuse.judging.grm.brief import Brief
from recuse.providers.messages import Part, Prompt, fenced
from recuse.records import Step


class Point(BaseModel):
    criterion: str = Field(min_length=1)
    axis: str


class Rubric(BaseModel):
    criteria: list[Point] = Field(min_length=1)


class Tag(BaseModel):
    number: int
    axis: str


class Tags(BaseModel):
    tags: list[Tag]


def numbered(lines: Iterable[str], start: int = 1) -> str:
    return "\n".join(f"{number}. {' '.join(line.split())}" for number, line in enumerate(lines, start))


def check_numbers(numbers: Sequence[int], count: int) -> None:
    if sorted(numbers) != list(range(1, count + 1)):
        raise ValueError(f"it must have one entry for each number from 1 to {count}, and no other")


def rubric_prompt(agent: Agent, brief: Brief) -> Prompt:
    problem = brief.problem
    if problem.rubric:
        system = system_prompt("rubric.tag", axes=agent.axes)
        part = Part(f"{brief.instructions}\n\n{fenced('rubric', numbered(problem.rubric))}")
    else:
        system = system_prompt("rubric.write", axes=agent.axes, count=agent.settings.max_criteria)
        part = Part(brief.text, shared=not brief.pasted)
    return Prompt(system, (part,), problem.providers, "rubric")


def rubric_key(agent: Agent, brief: Brief) -> str:
    return agent.key(rubric_prompt(agent, brief), Rubric, brief.fingerprint)


def task_rubric(agent: Agent, brief: Brief, steps: list[Step]) -> list[Point]:
    make = _tagged if brief.problem.rubric else _written
    return agent.work.once(
        rubric_key(agent, brief), Rubric, lambda: make(agent, brief, steps), brief.problem.id
    ).criteria


def _tagged(agent: Agent, brief: Brief, steps: list[Step]) -> Rubric:
    points = brief.problem.rubric

    def read(reply: Tags) -> Rubric:
        check_numbers([tag.number for tag in reply.tags], len(points))
        axes = {tag.number: agent.axis(tag.axis) for tag in reply.tags}
        return Rubric(criteria=[Point(criterion=point, axis=axes[number]) for number, point in enumerate(points, 1)])

    return read(agent.ask(rubric_prompt(agent, brief), Tags, steps, read))


def _written(agent: Agent, brief: Brief, steps: list[Step]) -> Rubric:
    def read(reply: Rubric) -> Rubric:
        kept = reply.criteria[: agent.settings.max_criteria]
        return Rubric(criteria=[Point(criterion=point.criterion, axis=agent.axis(point.axis)) for point in kept])

    tools = [] if brief.pasted else brief.library.tools(set())
    return read(agent.ask(rubric_prompt(agent, brief), Rubric, steps, read, tools))
