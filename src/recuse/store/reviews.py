"""Reviews. They are only ever added: the last of an assignment counts, and the earlier ones stay."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from sqlalchemy import Connection, Engine, Row, bindparam, column, func, select, table

from recuse.records import Preference, Verdict
from recuse.store.answers import Answers, Choice, Review
from recuse.store.database import paged, reading, writing
from recuse.store.queue import ASSIGNMENTS, QUEUE, Assignment, recount_seats
from recuse.store.reviewers import REVIEWERS, Mode, Reviewer
from recuse.store.verdicts import VERDICTS

REVIEWS = table("reviews", column("id"), column("assignment"), column("record"))
_THIS = ASSIGNMENTS.c.id == bindparam("key")
_LAST = select(REVIEWS.c.record).where(REVIEWS.c.assignment == bindparam("key")).order_by(REVIEWS.c.id.desc())
_REVISE = ASSIGNMENTS.update().where(_THIS).values(state="done", draft=None, revision=ASSIGNMENTS.c.revision + 1)
_DRAFT = ASSIGNMENTS.update().where(_THIS, ASSIGNMENTS.c.revision == bindparam("base"))
_ASSISTED_ON_PROBLEM = select(ASSIGNMENTS.c.id).where(
    ASSIGNMENTS.c.mode == "assisted", *(ASSIGNMENTS.c[name] == bindparam(name) for name in ("reviewer", "problem_id"))
)


@dataclass(frozen=True)
class Reviewed:
    """A review, with the verdict that it is held against. Only an assisted reviewer saw that verdict."""

    reviewer: str
    mode: Mode
    matchup: str
    area: str
    sampled: bool
    """In the random sample of its mode."""
    swapped: bool
    verdict: Verdict
    review: Review
    replaced: bool = False

    @property
    def answers(self) -> Answers:
        return self.review.answers

    @property
    def models(self) -> tuple[str, str]:
        """A and B as the reviewer saw them."""
        verdict = self.verdict
        return (verdict.model_b, verdict.model_a) if self.swapped else (verdict.model_a, verdict.model_b)

    @property
    def choice(self) -> Choice:
        """With A and B as the reviewer saw them. Only a draft can lack one."""
        return cast(Choice, self.answers.outcome)

    @property
    def outcome(self) -> Choice:
        """The same, with A and B as the verdict has them."""
        return other_side(self.choice) if self.swapped else self.choice

    def vote(self) -> Preference:
        changes = {"winner": self.outcome, "rater": self.reviewer, "rater_version": None, "margin": None}
        return self.verdict.vote().model_copy(update={**changes, "flipped": False})


def other_side(choice: Choice) -> Choice:
    return "b" if choice == "a" else "a" if choice == "b" else choice


def last_answers(connection: Connection, assignment: Assignment) -> Answers | None:
    record = connection.scalar(_LAST.limit(1), {"key": assignment.id}) if assignment.revision else None
    return Review.model_validate_json(record).answers if record else None


def is_unblinded(connection: Connection, assignment: Assignment) -> bool:
    """Findings on one response carry over to every match-up that it is in, so the whole problem counts as seen."""
    where = {"reviewer": assignment.reviewer, "problem_id": assignment.problem_id}
    return assignment.mode == "blind" and connection.scalar(_ASSISTED_ON_PROBLEM, where) is not None


def save_draft(engine: Engine, assignment: Assignment, answers: Answers, revision: int) -> bool:
    """A draft that was begun before the last save is refused, so that it cannot hide that save."""
    with writing(engine) as connection:
        values = {"key": assignment.id, "base": revision, "draft": answers.model_dump_json()}
        return bool(connection.execute(_DRAFT, values).rowcount)


def save_review(engine: Engine, assignment: Assignment, answers: Answers) -> int:
    """Returns the review's revision, once it is on disk."""
    with writing(engine) as connection:
        revision: int = connection.execute(
            _REVISE.returning(ASSIGNMENTS.c.revision), {"key": assignment.id}
        ).scalar_one()
        record = Review(answers=answers, revision=revision).model_dump_json()
        connection.execute(REVIEWS.insert(), {"assignment": assignment.id, "record": record})
        if assignment.state == "skipped":
            recount_seats(connection, assignment.matchup)
    return revision


def count_saves(engine: Engine) -> int:
    with reading(engine) as connection:
        return int(connection.execute(select(func.count()).select_from(REVIEWS)).scalar_one())


def read_reviews(engine: Engine, *, replaced: bool = False) -> list[Reviewed]:
    """In the order of saving. With `replaced`, also those that a later edit replaced."""
    rows = list(_rows(engine))
    last = {row.assignment: row.page_key for row in rows}
    return [
        Reviewed(
            reviewer=Reviewer.model_validate_json(row.reviewer).name,
            mode=row.mode,
            matchup=row.matchup,
            area=row.area,
            sampled=row.sampled,
            swapped=row.swapped,
            verdict=Verdict.model_validate_json(row.verdict),
            review=Review.model_validate_json(row.record),
            replaced=row.page_key != last[row.assignment],
        )
        for row in rows
        if replaced or row.page_key == last[row.assignment]
    ]


def _rows(engine: Engine) -> Iterator[Row[Any]]:
    given = ASSIGNMENTS.c
    query = (
        select(REVIEWS.c.assignment, REVIEWS.c.record, given.mode, given.matchup, given.swapped)
        .add_columns(QUEUE.c.area, QUEUE.c.sampled)
        .add_columns(REVIEWERS.c.record.label("reviewer"), VERDICTS.c.record.label("verdict"))
        .join_from(REVIEWS, ASSIGNMENTS, given.id == REVIEWS.c.assignment)
        .join(QUEUE, (QUEUE.c.matchup == given.matchup) & (QUEUE.c.mode == given.mode))
        .join(REVIEWERS, REVIEWERS.c.id == given.reviewer)
        .join(VERDICTS, VERDICTS.c.key == given.verdict)
    )
    return paged(engine, query, REVIEWS.c.id)
