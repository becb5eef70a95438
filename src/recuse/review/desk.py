"""What one reviewer is shown of one match-up, and what they may say about it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from markupsafe import Markup
from sqlalchemy import Engine

from recuse.errors import BadInput
from recuse.prompts import format_request
from recuse.records import Problem, Verdict
from recuse.review.masking import Mask
from recuse.review.rendering import render
from recuse.store.answers import Answers
from recuse.store.database import reading
from recuse.store.matchups import load_matchup, load_texts
from recuse.store.queue import Assignment
from recuse.store.verdicts import Verdicts

_CODES = ("outcome", "status", "side", "axis", "unassessed_axes")
_rendered = lru_cache(maxsize=128)(render)


@dataclass(frozen=True)
class Paper:
    body: Markup
    truncated: bool


@dataclass(frozen=True)
class Desk:
    """Holds no model's name. In blind mode it holds no verdict either, so no template can show one."""

    title: str
    area: str
    instructions: Markup
    sources: list[str]
    papers: dict[str, Paper]
    notes: dict[str, Any] | None


def title_of(problem: Problem) -> str:
    return readable(problem.task.rpartition("/")[2])


def readable(slug: str) -> str:
    words = re.sub(r"[_-]+", " ", slug)
    return words[:1].upper() + words[1:]


def verdict_of(engine: Engine, assignment: Assignment) -> Verdict:
    verdict = Verdicts(engine).get(assignment.verdict)
    assert verdict, "a verdict outlasts its assignments"
    return verdict


def lay_out(engine: Engine, assignment: Assignment) -> Desk:
    verdict = verdict_of(engine, assignment)
    first = verdict.model_b if assignment.swapped else verdict.model_a
    comparison = load_matchup(engine, assignment.matchup, first, sources=False)
    problem, mask = comparison.problem, Mask(comparison)
    responses = {"a": comparison.a, "b": comparison.b}
    return Desk(
        title=title_of(problem),
        area=readable(problem.practice_area or ""),
        instructions=_rendered(
            f"{problem.instructions}\n\n{format_request(problem.choices) if problem.choices else ''}"
        ),
        sources=[document.name for document in problem.documents],
        papers={side: Paper(_rendered(mask(r.text)), r.truncated) for side, r in responses.items()},
        notes=_notes(verdict, mask) if assignment.mode == "assisted" else None,
    )


def _notes(verdict: Verdict, mask: Mask) -> dict[str, Any]:
    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key in _CODES else masked(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return [masked(item) for item in value]
        return mask(value) if isinstance(value, str) else value

    shown = {"outcome", "margin", "flipped", "criteria", "findings", "reasons", "scratchpad", "unassessed_axes"}
    return dict(masked(verdict.model_dump(include=shown)))


def source(engine: Engine, problem: Problem, number: int) -> Markup:
    """`problem` is an outline's, whose documents hold references."""
    reference = problem.documents[number].text
    with reading(engine) as connection:
        text = load_texts(connection, [reference])[reference]
    return _rendered(text)


def check(answers: Answers, verdict: Verdict | None) -> None:
    """Raises, in words for the reviewer, unless the review is whole. A blind review has no verdict."""
    if answers.outcome is None:
        raise BadInput("Choose A, B, a tie or both bad.")
    if any(not criterion.description.strip() for criterion in answers.added):
        raise BadInput("Describe the criterion that you added, or remove it.")
    assessed = answers.criteria_accepted, answers.reasoning_accepted
    if verdict is None:
        if answers.scores or answers.critical or assessed != (None, None):
            raise BadInput("A blind review has nothing of the judge's to correct.")
    elif None in assessed:
        raise BadInput(f"Accept or amend the judge's {'criteria' if assessed[0] is None else 'reasoning'}.")
    elif max(answers.scores, default=-1) >= len(verdict.criteria) or max(answers.critical, default=-1) >= len(
        verdict.findings
    ):
        raise BadInput("The review corrects a criterion or a finding that the judge did not give.")
    concurs = verdict is not None and answers.outcome == verdict.outcome and answers.reasoning_accepted
    if not concurs and not answers.reasons.strip():
        raise BadInput("Say in a sentence what decided it for you.")
