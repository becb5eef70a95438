"""Chooses a reviewer's next match-up.

The random sample is the start of one fixed random order of all match-ups. One that was already handed out on its
merits joins the sample when its turn comes. Drawing only from those left would leave the hard ones out.
"""

import random
import secrets
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row, Select, false, select, true

from recuse.review.site import Site
from recuse.store.database import writing
from recuse.store.queue import ASSIGNMENTS, QUEUE, Assignment, recount_seats
from recuse.store.reviewers import Reviewer

RANKING_WEIGHT = 0.5
PAIRS_TRIED = 3
_queue, _given = QUEUE.c, ASSIGNMENTS.c
_UNTOUCHED = _queue.seats == 0, _queue.sampled == false()


def next_assignment(
    site: Site, reviewer: Reviewer, pair_values: Mapping[str, float], draw: random.Random
) -> str | None:
    """`pair_values` says, from 0 to 1, how much a vote on each pair of models would settle the ranking."""
    settings = site.settings.review
    mine = _given.reviewer == reviewer.id, _given.mode == reviewer.mode
    with writing(site.database) as connection:
        if unfinished := connection.scalar(select(_given.id).where(*mine, _given.state == "open")):
            return str(unfinished)
        choice = _Choice(connection, reviewer, settings.panel_size if reviewer.mode == "blind" else 1)
        entry = choice.waiting()
        if not entry and draw.random() < settings.random_share:
            entry = choice.drawn()
        entry = entry or choice.best(pair_values)
        if not entry:
            return None
        is_pivotal = pair_values.get(entry.pair, 0) > 0.5
        assignment = Assignment(
            id=secrets.token_hex(12),
            reviewer=reviewer.id,
            mode=reviewer.mode,
            matchup=entry.matchup,
            problem_id=entry.problem_id,
            verdict=entry.verdict,
            # The judge's notes speak of A and B, so an assisted reviewer sees them in its order.
            swapped=reviewer.mode == "blind" and draw.random() < 0.5,
            signals=entry.signals + " ranking" * is_pivotal,
            assigned_at=time.time(),
        )
        connection.execute(ASSIGNMENTS.insert(), assignment.model_dump())
        recount_seats(connection, entry.matchup)
    return assignment.id


class _Choice:
    def __init__(self, connection: Connection, reviewer: Reviewer, seats: int) -> None:
        self._connection, self._seats = connection, seats
        self._in_mode = _queue.mode == reviewer.mode
        in_area = [_queue.area.in_(["", *reviewer.areas])] if reviewer.areas else []
        self._in_reach = select(QUEUE).where(self._in_mode, *in_area).limit(1)
        mine = _given.reviewer == reviewer.id
        self._open = self._in_reach.where(_queue.matchup.not_in(select(_given.matchup).where(mine)))
        if reviewer.mode == "blind":
            seen = select(_given.problem_id).where(mine, _given.mode == "assisted")
            self._open = self._open.where(_queue.problem_id.not_in(seen))

    def waiting(self) -> Row[Any] | None:
        """A panel that has begun, or a match-up of the sample that someone gave back."""
        begun = self._open.where(_queue.seats.in_(range(1, self._seats))).order_by(_queue.seats.desc())
        given_back = self._open.where(_queue.seats == 0, _queue.sampled == true())
        return (self._first(begun) if self._seats > 1 else None) or self._first(given_back)

    def drawn(self) -> Row[Any] | None:
        while entry := self._first(self._in_reach.where(_queue.sampled == false()).order_by(_queue.lot)):
            this = _queue.matchup == entry.matchup
            self._connection.execute(QUEUE.update().where(self._in_mode, this), {"sampled": True})
            if entry.seats < self._seats and self._first(self._open.where(this)):
                return entry
            if not entry.seats:  # it waits for someone who may take it, and the sample must not run far ahead
                break
        return None

    def best(self, pair_values: Mapping[str, float]) -> Row[Any] | None:
        top = self._open.where(*_UNTOUCHED).order_by(_queue.priority.desc())
        if not (first := self._first(top)):
            return None
        pairs = sorted(pair_values, key=pair_values.__getitem__, reverse=True)[:PAIRS_TRIED]
        entries = [first, *filter(None, (self._first(top.where(_queue.pair == pair)) for pair in pairs))]
        return max(entries, key=lambda entry: entry.priority + RANKING_WEIGHT * pair_values.get(entry.pair, 0))

    def _first(self, query: Select[Any]) -> Row[Any] | None:
        return self._connection.execute(query).first()
