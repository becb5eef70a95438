"""What a reviewer says about a match-up. A and B are the responses as that reviewer saw them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from recuse.records import Record, Side, Value

Choice = Literal["a", "b", "tie", "both_bad"]
Score = Annotated[float, Field(ge=-1, le=1)]
Line = Annotated[str, Field(max_length=2_000)]
Position = Annotated[int, Field(ge=0)]


class AddedCriterion(Value):
    axis: Line
    description: Line
    score: Score


class CriticalError(Value):
    side: Side
    quote: Line
    note: Line = ""


class Answers(Value):
    """As a draft, any of it may be missing."""

    outcome: Choice | None = None
    criteria_accepted: bool | None = None
    reasoning_accepted: bool | None = None
    reasons: Annotated[str, Field(max_length=20_000)] = ""
    scores: dict[Position, Score | None] = {}  # noqa: RUF012
    """Changes to the judge's criteria, by position. Null strikes one out."""
    critical: dict[Position, bool] = {}  # noqa: RUF012
    """Changes to whether the judge's findings are critical errors, by position."""
    added: Annotated[tuple[AddedCriterion, ...], Field(max_length=50)] = ()
    errors: Annotated[tuple[CriticalError, ...], Field(max_length=50)] = ()


class Review(Record):
    answers: Answers
    revision: int
    saved_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
