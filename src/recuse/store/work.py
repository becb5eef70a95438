"""Replies that were paid for, keyed by everything that shaped them, so that none is paid for twice."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Engine, column, select, table

from recuse.store.claims import POLL_SECONDS, claim
from recuse.store.database import insert_new, reading, writing

M = TypeVar("M", bound=BaseModel)
WORK = table("work", column("key"), column("record"), column("stored_at"), column("problem_id"))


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
            record: str | None = connection.scalar(select(WORK.c.record).where(WORK.c.key == key))
        return record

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
        if self._engine is None:
            return self._memory.setdefault(key, make().model_dump_json())
        while True:
            with self.claim(key) as is_mine:
                if record := self.get(key):
                    return record
                if is_mine:
                    record = make().model_dump_json()
                    row = {"key": key, "record": record, "stored_at": time.time(), "problem_id": problem_id}
                    with writing(self._engine) as connection:
                        insert_new(connection, WORK, [row])
                    return record
            self._sleep(POLL_SECONDS)
