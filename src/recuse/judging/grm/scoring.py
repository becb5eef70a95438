"""One reading of a pair in one order: the scratch-pad of scores, and the criteria that the pair calls for."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from recuse.judging.grm.agent import Agent, AnyCase, system_prompt
from recuse.judging.grm.brief import Brief
from recuse.judging.grm.rubric import Point, check_numbers, numbered
from recuse.providers.messages import Part, Prompt, fenced, permits
from recuse.records import Criterion, Finding, Step

# Words, because a model asked for a signed number sometimes gives the wrong sign.
Favours = Literal["a_wholly", "a_clearly", "a_slightly", "neither", "b_slightly", "b_clearly", "b_wholly"]
Quality = Literal["unusable", "needs_rewriting", "needs_editing", "good", "ready_to_send"]
SCORES = dict(zip(get_args(Favours), (-1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0), strict=True))
QUALITIES = dict(zip(get_args(Quality), (0.0, 0.25, 0.5, 0.75, 1.0), strict=True))


class Score(BaseModel):
    number: int
    note: str
    favours: Annotated[Favours, AnyCase]


class Added(Point):
    note: str
    favours: Annotated[Favours, AnyCase]


class Scores(BaseModel):
    scores: list[Score]
    added: list[Added]
    quality_a: Annotated[Quality, AnyCase]
    quality_b: Annotated[Quality, AnyCase]
    reasons: str = Field(min_length=1)


class Entry(NamedTuple):
    text: str
    findings: Sequence[Finding]
    truncated: bool = False

    def shown(self, side: str) -> str:
        sections = [fenced(f"response_{side}", self.text)]
        if self.truncated:
            sections.append(f"Response {side.upper()} was cut off at its token limit.")
        if self.findings:
            sections.append(fenced(f"findings_{side}", "\n".join(map(_line, self.findings))))
        return "\n".join(sections)


def _line(finding: Finding) -> str:
    status = f"{finding.status}, critical" if finding.critical else finding.status
    against = f' {finding.source} says: "{finding.evidence}"' if finding.status == "contradicted" else ""
    return " ".join(f'- {status}: "{finding.claim}"{against} {finding.note}'.split())


@dataclass(frozen=True)
class Reading:
    criteria: list[Criterion]
    quality_a: float
    quality_b: float
    reasons: str


def scoring_prompt(
    agent: Agent, brief: Brief, rubric: Sequence[Point], a: Entry, b: Entry, fixed: Sequence[Point] | None = None
) -> Prompt:
    """What is the same for most calls comes first: the task and its rubric, then A, which many match-ups share."""
    system = system_prompt("scoring", axes=agent.axes, count=agent.settings.max_added_criteria)
    task = "\n\n".join([*_lessons(agent), brief.text, fenced("rubric", _listed(rubric, 1))])
    more = [fenced("rubric", _listed(fixed, len(rubric) + 1))] if fixed else []
    request = f"Score criteria 1 to {len(rubric) + len(fixed or ())}." + ("" if fixed is None else " Add none.")
    parts = Part(task, shared=True), Part(a.shown("a"), shared=True), Part("\n\n".join([b.shown("b"), *more, request]))
    return Prompt(system, parts, brief.problem.providers, "scoring" if fixed is None else "scoring, other order")


def read_pair(
    agent: Agent,
    brief: Brief,
    rubric: Sequence[Point],
    a: Entry,
    b: Entry,
    steps: list[Step],
    fixed: Sequence[Point] | None = None,
) -> Reading:
    """`fixed` holds the criteria that the first order added, so that both orders score the same rubric."""
    points = [*rubric, *(fixed or ())]

    def read(reply: Scores) -> Reading:
        check_numbers([score.number for score in reply.scores], len(points))
        if any(_is_copied(reply, entry.text) for entry in (a, b)):
            raise ValueError("it is copied from a response")
        scored: list[tuple[Point, Score | Added]] = [
            (points[s.number - 1], s) for s in sorted(reply.scores, key=lambda s: s.number)
        ]
        scored += [(added, added) for added in reply.added[: agent.settings.max_added_criteria] if fixed is None]
        criteria = [
            Criterion(axis=agent.axis(point.axis), description=point.criterion, score=SCORES[s.favours], note=s.note)
            for point, s in scored
        ]
        quality_a, quality_b = (
            QUALITIES[q] if e.text else 0.0 for e, q in ((a, reply.quality_a), (b, reply.quality_b))
        )
        return Reading(criteria, quality_a, quality_b, reply.reasons)

    return read(
        agent.ask_once(scoring_prompt(agent, brief, rubric, a, b, fixed), Scores, steps, read, brief.problem.id)
    )


def _is_copied(reply: Scores, text: str) -> bool:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]+", "", text).casefold()

    spellings = reply.reasons, json.dumps(reply.reasons), json.dumps(reply.reasons, ensure_ascii=False)
    return '"quality_a"' in text and any(f"reasons{letters(each)}" in letters(text) for each in spellings)


def _listed(points: Sequence[Point], start: int) -> str:
    return numbered((f"({point.axis}) {point.criterion}" for point in points), start)


def _lessons(agent: Agent) -> list[str]:
    tuning, destination = agent.tuning, agent.chat.endpoint.destination
    lessons = []
    if guidance := "\n".join(f"- {axis}: {text}" for axis, text in tuning.guidance.items()):
        lessons.append(
            f"Weigh the axes as the lawyers who reviewed earlier verdicts do:\n{fenced('guidance', guidance)}"
        )
    for example in tuning.examples:
        if permits(example.providers, destination):
            excerpts = [fenced(f"example_{name}", getattr(example, name)) for name in ("task", "a", "b", "reasons")]
            lessons.append("\n".join([f"On another task, lawyers' verdict was `{example.outcome}`:", *excerpts]))
    return lessons
