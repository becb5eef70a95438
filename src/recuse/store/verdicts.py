"""Verdicts, keyed by everything that shaped them, so that no match-up is judged twice."""

import time
from collections.abc import Iterable

from sqlalchemy import Engine, column, select, table

from recuse.records import Comparison, Judge, Verdict, digest
from recuse.store.database import insert_new, reading, writing
from recuse.store.matchups import keep_matchups, matchup_id

VERDICTS = table("verdicts", column("key"), column("record"), column("matchup"), column("stored_at"))


def verdict_key(judge: Judge, comparison: Comparison) -> str:
    return digest(judge.name, judge.version, matchup_id(comparison), comparison.a.model_dump(exclude_defaults=True))


class Verdicts:
    """Safe to call from threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, key: str) -> Verdict | None:
        with reading(self._engine) as connection:
            record = connection.scalar(select(VERDICTS.c.record).where(VERDICTS.c.key == key))
        return Verdict.model_validate_json(record) if record else None

    def on(self, matchup: str) -> list[Verdict]:
        """Every judge's verdicts on a match-up, the latest first."""
        query = select(VERDICTS.c.record).where(VERDICTS.c.matchup == matchup).order_by(VERDICTS.c.stored_at.desc())
        with reading(self._engine) as connection:
            return [Verdict.model_validate_json(record) for record in connection.scalars(query)]

    def put(self, key: str, verdict: Verdict, comparison: Comparison) -> None:
        """The first verdict under a key stands. What it was about is kept too, for review."""
        self.put_all([(key, verdict, comparison)])

    def put_all(self, entries: Iterable[tuple[str, Verdict, Comparison]]) -> None:
        rows, comparisons = [], {}
        for key, verdict, comparison in entries:
            comparisons[matchup := matchup_id(comparison)] = comparison
            rows.append({"key": key, "record": verdict.model_dump_json(), "matchup": matchup, "stored_at": time.time()})
        with writing(self._engine) as connection:
            keep_matchups(connection, comparisons)
            insert_new(connection, VERDICTS, rows)
