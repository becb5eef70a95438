"""Replies that were paid for, keyed by everything that shaped them, so that none is paid for twice."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Engine, bindparam, column, select, table

from recuse.store.claims import POLL_SECONDS, claim
from recuse.store.database import insert_new, reading, writing

M = TypeVar("M", bound=BaseModel)
WORK = table("work", column("key"), column("record"), column("stored_at"), column("problem_id"))
_BY_KEY = select(WORK.c.record).where(WORK.c.key == bindparam("key"))


class Work:
    """Safe to call from threads. Without a database, it lasts as long as the process."""

    def __init__(self, engine: Engine | None = None, sleep: Callable[[float], None] = time.sleep) -> None:
        self._engine, self._sleep = engine, sleep
        self._memory: dict[str, str] = {}
        self._running: dict[str, Future[str]] = {}
        self._lock = threading.Lock()

    def get(self, key: str) -> str | None:
        if self._engine is None:
            return self._memory.get(key)
        with reading(self._engine) as connection:
            record: str | None = connection.scalar(_BY_KEY, {"key": key})
        return record

    def put_all(self, results: Sequence[tuple[str, BaseModel, str]]) -> None:
        """Each is a key, a result and its problem's id. A key that is taken keeps what it has."""
        if self._engine is None:
            for key, result, _ in results:
                self._memory.setdefault(key, result.model_dump_json())
            return
        rows = [
            {"key": key, "record": result.model_dump_json(), "stored_at": time.time(), "problem_id": problem_id}
            for key, result, problem_id in results
        ]
        with writing(self._engine) as connection:
            insert_new(connection, WORK, rows)

    def claim(self, key: str) -> AbstractContextManager[bool]:
        return claim(self._engine, key) if self._engine else nullcontext(True)

    def once(self, key: str, kind: type[M], make: Callable[[], M], problem_id: str) -> M:
        """The stored result, or a new one. Threads that arrive while it is made share it, or its failure.

        Other processes wait for it too, and one of them takes over if it fails.
        """
        mine: Future[str] = Future()
        with self._lock:
            result = self._running.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(self.get(key) or self._make(key, make, problem_id))
            except BaseException as error:
                mine.set_exception(error)
            finally:
                with self._lock:
                    del self._running[key]
        return kind.model_validate_json(result.result())

    def _make(self, key: str, make: Callable[[], BaseModel], problem_id: str) -> str:
        while True:
            with self.claim(key) as is_mine:
                if record := self.get(key):
                    return record
                if is_mine:
                    self.put_all([(key, result := make(), problem_id)])
                    return result.model_dump_json()
            self._sleep(POLL_SECONDS)
