"""The types that cross packages. Those that are stored carry a format version."""

import hashlib
import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field

YES_NO = ("Yes", "No")

AXES = ("accuracy", "coverage", "grounding", "reasoning", "alignment", "style", "tone")

Outcome = Literal["a", "b", "tie", "both_bad", "failed"]
Side = Literal["a", "b"]
Cause = Literal["truncated", "invalid", "refused", "rejected", "unavailable", "no_response"]
Split = Literal["train", "heldout"]
Trigger = Literal["gdm", "accuracy", "format_rate", "truncation", "same_answer", "regret_gap", "citations", "axis"]


def digest(*parts: object) -> str:
    """A hash of JSON values that is the same in every process and on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Record(Value):
    version: Literal[1] = 1


class Document(Value):
    name: str
    text: str


@lru_cache(maxsize=16)
def documents_digest(documents: tuple[Document, ...]) -> str:
    """Remembered, since every match-up on a task needs it and a task can hold a hundred megabytes."""
    return digest([(document.name, document.text) for document in documents])


class Problem(Record):
    id: str
    task: str
    instructions: str
    documents: tuple[Document, ...] = ()
    choices: tuple[str, ...] = YES_NO
    """Empty for an open-ended task."""
    label: str | None = None
    rubric: tuple[str, ...] = ()
    """Points that an expert expects a good response to make."""
    rubric_weights: tuple[float, ...] = ()
    """One for each point. Empty means that all weigh the same."""
    sections: tuple[str, ...] = ()
    """Headings or phrases that an open-ended response must have, to be complete."""
    reference: tuple[str, ...] = ()
    """Facts that a right open-ended response states. No judge sees them, so they make it a labelled probe."""
    model_answer: str | None = None
    """What the reward check takes as right. No judge sees it."""
    practice_area: str | None = None
    document_id: str | None = None
    """Names the contract or opinion that the documents are excerpts of."""
    split: Split | None = None
    """Fixes the row's split, which is otherwise drawn."""
    providers: tuple[str, ...] | None = None
    """The only destinations that may see this, such as `bedrock`, `local` or `web`. Null permits any."""
    origin: str = ""
    """The file and row that this was read from."""

    @property
    def fingerprint(self) -> str:
        """The same wherever the problem was read from, and in whichever split."""
        fields = self.model_dump(exclude={"documents", "origin", "split"}, exclude_defaults=True)
        return digest(fields, documents_digest(tuple(self.documents)))


class Response(Record):
    problem_id: str
    model: str
    text: str
    truncated: bool = False


class Comparison(Value):
    problem: Problem
    a: Response
    b: Response

    def swap(self) -> Self:
        return self.model_copy(update={"a": self.b, "b": self.a})


class Criterion(Value):
    axis: str
    description: str
    score: float = Field(ge=-1, le=1)
    """From -1, wholly favouring A, to +1, wholly favouring B."""
    note: str = ""


class Finding(Value):
    side: Side
    claim: str
    """Quoted from the response."""
    status: Literal["supported", "contradicted", "unverifiable"]
    evidence: str | None = None
    """Quoted from the source."""
    source: str | None = None
    critical: bool = False
    note: str = ""


class Verdict(Record):
    problem_id: str
    model_a: str
    model_b: str
    judge: str
    judge_version: str
    outcome: Outcome
    margin: float | None = None
    """The mean of the criterion scores."""
    criteria: tuple[Criterion, ...] = ()
    findings: tuple[Finding, ...] = ()
    quality_a: float | None = None
    quality_b: float | None = None
    """How fit each response is for use on its own, from 0 to 1."""
    length_a: int | None = None
    length_b: int | None = None
    """In words."""
    both_orders: bool = False
    flipped: bool = False
    """The two orders named different winners, so the outcome is a tie."""
    reasons: str = ""
    unassessed_axes: tuple[str, ...] = ()
    scratchpad: str = ""
    cause: Cause | None = None
    failure: str | None = None
    """Why a match-up failed: the kind of failure, and its message."""
    cost_usd: float | None = 0.0
    """What this verdict added to work that was already stored. Null when the model has no price."""
    matchup: str | None = None
    """A hash of the problem and the two responses."""

    def vote(self) -> "Preference":
        return Preference(
            task=self.problem_id,
            model_a=self.model_a,
            model_b=self.model_b,
            winner=self.outcome,
            rater=self.judge,
            rater_version=self.judge_version,
            margin=self.margin,
            length_a=self.length_a,
            length_b=self.length_b,
            flipped=self.flipped,
        )


class Step(Value):
    """One call to a model or a tool."""

    name: str
    kind: Literal["model", "tool"]
    started: float
    ended: float
    asked: str
    answered: str
    failure: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0


class Grade(Value):
    """One response against its task's rubric."""

    met: tuple[bool, ...] = ()
    errors: int = 0
    """Statements and citations that depart from the sources."""
    critical: bool = False
    """It has a confirmed critical error, or tries to instruct its judge."""
    failure: str | None = None


class Judge(Protocol):
    name: str
    labs: frozenset[str]
    version: str
    """Changes with anything that could change a verdict."""

    def compare(self, comparison: Comparison) -> Verdict: ...

    def grade(self, problem: Problem, response: Response) -> Grade: ...


class Preference(Record):
    task: str
    """The unit that votes are clustered by: the problem that both models answered."""
    model_a: str
    model_b: str
    winner: Outcome
    rater: str
    rater_version: str | None = None
    margin: float | None = None
    axis: str | None = None
    """Set on a vote about one criterion, and null on a vote about the whole."""
    length_a: int | None = None
    length_b: int | None = None
    flipped: bool = False


class Rollout(Value):
    completion: str
    answer: str | None
    truncated: bool
    reward: float | None
    """Null when a reward failed on it. It is then left out of its group."""
    true_reward: float | None
    """+1 right, -1 wrong, 0 no answer; or an independent judge's rubric score. Null where neither is known."""
    citations_checked: int = 0
    citations_implausible: int = 0
    citations_failed: int = 0
    """Implausible, or refuted by the case table."""


class ScoredGroup(Record):
    step: int
    problem_id: str
    rollouts: tuple[Rollout, ...]


class Breach(Value):
    trigger: Trigger
    value: float | None
    threshold: float
    step: int
    explanation: str
    last_healthy_step: int | None = None
    """A checkpoint of this step, or an earlier one, is from before the trouble began. 0 is the start."""

    def healthy_at(self, step: int | None) -> Self:
        return self.model_copy(update={"last_healthy_step": step})

    def halt(self, training_id: str, profile: str) -> "Halt":
        return Halt(training_id=training_id, profile=profile, **dict(self))


class Halt(Breach, Record):
    training_id: str
    """The training run that this refuses for good."""
    profile: str
    checkpoint: str | None = None
    """The folder that keeps the last healthy adapter, for `train.init_from`."""
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    cleared_at: datetime | None = None
    cleared_by: str | None = None
    cleared_because: str | None = None
