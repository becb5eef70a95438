"""Replies that were paid for, keyed by everything that shaped them, so that none is paid for twice."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Engine, column, select, table

from recuse.store.database import insert_new, reading

M = TypeVar("M", bound=BaseModel)
WORK = table("work", column("key"), column("record"), column("stored_at"))


class Work:
    """Safe to call from threads. Without a database, it lasts as long as the process."""

    def __init__(self, engine: Engine | None = None) -> None:
        self._engine = engine
        self._memory: dict[str, str] = {}
        self._running: dict[str, Future[str]] = {}
        self._lock = threading.Lock()

    def get(self, key: str) -> str | None:
        if self._engine is None:
            return self._memory.get(key)
        with reading(self._engine) as connection:
            record: str | None = connection.scalar(select(WORK.c.record).where(WORK.c.key == key))
        return record

    def once(self, key: str, kind: type[M], make: Callable[[], M]) -> M:
        """The stored result, or a new one. Callers that arrive while it is made share it, or its failure."""
        mine: Future[str] = Future()
        with self._lock:
            result = self._running.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(self.get(key) or self._put(key, make().model_dump_json()))
            except BaseException as error:
                mine.set_exception(error)
            finally:
                with self._lock:
                    del self._running[key]
        return kind.model_validate_json(result.result())

    def _put(self, key: str, record: str) -> str:
        if self._engine is None:
            self._memory[key] = record
        else:
            with self._engine.begin() as connection:
                insert_new(connection, WORK, [{"key": key, "record": record, "stored_at": time.time()}])
        return record
