"""Verdicts, keyed by everything that shaped them, so that no match-up is judged twice."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from sqlalchemy import Engine, bindparam, column, select, table

from recuse.records import Comparison, Judge, Verdict, digest
from recuse.store.database import PAGE_ROWS, insert_new, reading, writing
from recuse.store.matchups import keep_matchups, matchup_id

VERDICTS = table("verdicts", column("key"), column("record"), column("matchup"), column("stored_at"))
_BY_KEYS = select(VERDICTS.c.key, VERDICTS.c.record).where(VERDICTS.c.key.in_(bindparam("keys")))
BATCH_SECONDS = 1.0
BATCH_ROWS = 250
"""Each holds a claim, and PostgreSQL has room for a few thousand in all."""


def verdict_key(judge: Judge, comparison: Comparison) -> str:
    return digest(judge.name, judge.version, matchup_id(comparison), comparison.a.model_dump(exclude_defaults=True))


class Verdicts:
    """Safe to call from threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, key: str) -> Verdict | None:
        return self.get_all([key]).get(key)

    def get_all(self, keys: Sequence[str]) -> dict[str, Verdict]:
        """Those that are stored. A reader holds writers up, so each page is its own query."""
        found: dict[str, Verdict] = {}
        for start in range(0, len(keys), PAGE_ROWS):
            with reading(self._engine) as connection:
                rows = connection.execute(_BY_KEYS, {"keys": keys[start : start + PAGE_ROWS]}).all()
            found |= {key: Verdict.model_validate_json(record) for key, record in rows}
        return found

    def on(self, matchup: str) -> list[Verdict]:
        """Every judge's verdicts on a match-up, the latest first."""
        query = select(VERDICTS.c.record).where(VERDICTS.c.matchup == matchup).order_by(VERDICTS.c.stored_at.desc())
        with reading(self._engine) as connection:
            return [Verdict.model_validate_json(record) for record in connection.scalars(query)]

    def put_all(self, entries: Iterable[tuple[str, Verdict, Comparison]]) -> None:
        """The first verdict under a key stands. What it was about is kept too, for review."""
        rows, comparisons = [], {}
        for key, verdict, comparison in entries:
            comparisons[matchup := matchup_id(comparison)] = comparison
            rows.append({"key": key, "record": verdict.model_dump_json(), "matchup": matchup, "stored_at": time.time()})
        with writing(self._engine) as connection:
            keep_matchups(connection, comparisons)
            insert_new(connection, VERDICTS, rows)


class Batch:
    """Verdicts that wait to be stored together, since a commit can take far longer than a verdict. Thread-safe."""

    def __init__(self, store: Verdicts) -> None:
        self._store, self._lock = store, threading.RLock()
        self._entries: list[tuple[str, Verdict, Comparison]] = []
        self._claims, self._saved_at = ExitStack(), time.monotonic()

    def add(self, key: str, verdict: Verdict, comparison: Comparison, claim: ExitStack) -> None:
        """Holds the claim until the verdict is stored, so that no other process makes it again."""
        with self._lock:
            self._entries.append((key, verdict, comparison))
            self._claims.push(claim)
            if len(self._entries) >= BATCH_ROWS or time.monotonic() - self._saved_at >= BATCH_SECONDS:
                self.save()

    def save(self) -> None:
        with self._lock, self._claims:
            entries, self._entries = self._entries, []
            if entries:
                self._store.put_all(entries)
            self._saved_at = time.monotonic()
