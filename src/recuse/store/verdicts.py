"""Verdicts, keyed by everything that shaped them, so that no match-up is judged twice."""

import time
from collections.abc import Iterable

from sqlalchemy import Engine, column, select, table

from recuse.records import Comparison, Judge, Verdict, digest
from recuse.store.database import insert_new, reading
from recuse.store.matchups import keep_matchup

VERDICTS = table("verdicts", column("key"), column("record"), column("matchup"), column("stored_at"))


def verdict_key(judge: Judge, comparison: Comparison) -> str:
    content = comparison.model_dump(exclude={"problem": {"origin", "split"}})
    return digest(judge.name, judge.version, content)


class Verdicts:
    """Safe to call from threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, key: str) -> Verdict | None:
        with reading(self._engine) as connection:
            record = connection.scalar(select(VERDICTS.c.record).where(VERDICTS.c.key == key))
        return Verdict.model_validate_json(record) if record else None

    def put(self, key: str, verdict: Verdict, comparison: Comparison) -> None:
        """The first verdict under a key stands. What it was about is kept too, for review."""
        self.put_all([(key, verdict, comparison)])

    def put_all(self, entries: Iterable[tuple[str, Verdict, Comparison]]) -> None:
        with self._engine.begin() as connection:
            for key, verdict, comparison in entries:
                about = {"matchup": keep_matchup(connection, comparison), "stored_at": time.time()}
                insert_new(connection, VERDICTS, [{"key": key, "record": verdict.model_dump_json(), **about}])
                connection.execute(VERDICTS.update().where(VERDICTS.c.key == key, VERDICTS.c.matchup.is_(None)), about)
