"""The match-ups that wait for reviewers, and who was given which. Each match-up is queued once for each mode."""

from collections.abc import Iterator
from typing import Literal

from sqlalchemy import Boolean, Connection, Engine, Row, bindparam, column, func, select, table

from recuse.records import Preference, Value
from recuse.store.database import paged, reading, writing
from recuse.store.reviewers import Mode, Reviewer

State = Literal["open", "skipped", "done"]

# Each verdict that the queue has taken in, as the small record that ratings need.
VOTES = table("votes", column("verdict"), column("matchup"), column("stored_at"), column("record"))
QUEUE = table(
    "queue",
    *map(column, ("matchup", "mode", "problem_id", "area", "pair", "verdict", "priority", "signals", "lot", "seats")),
    column("sampled", Boolean),
)
ASSIGNMENTS = table(
    "assignments",
    *map(column, ("id", "reviewer", "mode", "matchup", "problem_id", "verdict", "signals", "state", "revision")),
    *map(column, ("draft", "assigned_at")),
    column("swapped", Boolean),
)
_BY_ID = select(ASSIGNMENTS).where(*(ASSIGNMENTS.c[name] == bindparam(name) for name in ("id", "reviewer", "mode")))
_SEATS = select(func.count()).where(
    ASSIGNMENTS.c.matchup == QUEUE.c.matchup, ASSIGNMENTS.c.mode == QUEUE.c.mode, ASSIGNMENTS.c.state != "skipped"
)
_RECOUNT = QUEUE.update().where(QUEUE.c.matchup == bindparam("counted")).values(seats=_SEATS.scalar_subquery())


class Assignment(Value):
    id: str
    """Drawn at random, so that an address says nothing about the match-up."""
    reviewer: str
    mode: Mode
    matchup: str
    problem_id: str
    verdict: str
    swapped: bool
    """The reviewer sees the verdict's B as A."""
    signals: str
    """Why the queue put it forward, as words between spaces."""
    state: State = "open"
    revision: int = 0
    """How many times it has been saved."""
    draft: str | None = None
    assigned_at: float


def find_assignment(connection: Connection, reviewer: Reviewer, key: str) -> Assignment | None:
    """Only the reviewer's own, in the mode that they have now."""
    row = connection.execute(_BY_ID, {"id": key, "reviewer": reviewer.id, "mode": reviewer.mode}).first()
    return Assignment(**row._mapping) if row else None


def recount_seats(connection: Connection, matchup: str) -> None:
    connection.execute(_RECOUNT, {"counted": matchup})


def release(engine: Engine, reviewer: Reviewer, only: str | None = None) -> None:
    """Give a reviewer's open match-ups back to the queue. Their drafts stay."""
    held = [ASSIGNMENTS.c.reviewer == reviewer.id, ASSIGNMENTS.c.state == "open"]
    held += [ASSIGNMENTS.c.id == only] if only else []
    with writing(engine) as connection:
        matchups = connection.scalars(select(ASSIGNMENTS.c.matchup).where(*held)).all()
        connection.execute(ASSIGNMENTS.update().where(*held), {"state": "skipped"})
        for matchup in matchups:
            recount_seats(connection, matchup)


def count_votes(engine: Engine) -> int:
    with reading(engine) as connection:
        return int(connection.execute(select(func.count()).select_from(VOTES)).scalar_one())


def judges_votes(engine: Engine) -> list[Preference]:
    """Each judge's last vote on each match-up."""
    rows: Iterator[Row[tuple[str]]] = paged(engine, select(VOTES), VOTES.c.verdict)
    in_order = sorted(rows, key=lambda row: row.stored_at)
    votes = ((row.matchup, Preference.model_validate_json(row.record)) for row in in_order)
    return list({(matchup, vote.rater): vote for matchup, vote in votes}.values())


def queued_areas(engine: Engine) -> dict[str, int]:
    """Match-ups by practice area. Those without one are under the empty name."""
    query = select(QUEUE.c.area, func.count()).where(QUEUE.c.mode == "blind").group_by(QUEUE.c.area)
    with reading(engine) as connection:
        return dict(connection.execute(query).all())
