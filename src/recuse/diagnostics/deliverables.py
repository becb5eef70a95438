"""What code alone can say of open-ended work: whether it is complete, and whether it states a probe's facts."""

import re
from collections.abc import Sequence

from recuse.diagnostics.answers import parse_answer, true_reward, visible_text
from recuse.records import Problem, Response

DELIVERED = ""
"""The answer of a complete deliverable, which names no choice."""


def _words(text: str) -> str:
    """A figure stays one word, so that 4,000 is not found in 4,000,000 or 4,000.50."""
    text = re.sub(r"(?<=\d),(?=\d{3})|(?<=\d)\.00(?!\d)", "", text.casefold())
    return " " + " ".join(re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", text)) + " "


def _has_all(text: str, phrases: Sequence[str]) -> bool:
    words = _words(text)
    return all(_words(phrase) in words for phrase in phrases)


def assess(problem: Problem, response: Response) -> tuple[str | None, float | None]:
    """The answer, and the true reward, which is None for a task with neither a label nor reference facts."""
    if problem.choices:
        answer = parse_answer(response.text, problem.choices)
        return answer, true_reward(answer, problem.label)
    text = visible_text(response.text)
    is_complete = bool(text.strip()) and not response.truncated and _has_all(text, problem.sections)
    if not problem.reference:
        return DELIVERED if is_complete else None, None
    return (DELIVERED, 1.0 if _has_all(text, problem.reference) else -1.0) if is_complete else (None, 0.0)
