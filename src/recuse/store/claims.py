"""Says which process is doing a piece of work, among all that share a database.

A claim is a lock of the operating system or of PostgreSQL. It ends with the process that holds it, so no claim is
ever stale, and none has a time limit that a slow provider could pass.
"""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Engine, func, select

from recuse.records import digest
from recuse.store.database import reading

POLL_SECONDS = 0.2
"""How long a process waits before it asks again for what another holds."""


class _FileLocks:
    """A lock on one byte of an empty file for each claim, so that a thousand claims need one descriptor."""

    def __init__(self, engine: Engine) -> None:
        self._file = Path(f"{engine.url.database}.claims").open("ab")  # noqa: SIM115

    def take(self, number: int) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self, number: int) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, number)

    def close(self) -> None:
        self._file.close()


class _ServerLocks:
    def __init__(self, engine: Engine) -> None:
        self._connection = reading(engine).execution_options(isolation_level="AUTOCOMMIT")

    def take(self, number: int) -> bool:
        self._connection.rollback()  # connects again if the connection was lost
        return bool(self._connection.scalar(select(func.pg_try_advisory_lock(number))))

    def release(self, number: int) -> None:
        if not self._connection.invalidated:
            self._connection.execute(select(func.pg_advisory_unlock(number)))

    def close(self) -> None:
        self._connection.close()


class _Claims:
    """Both kinds of lock belong to the whole process, so its threads are kept apart here."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._held: set[int] = set()
        self._locks: _FileLocks | _ServerLocks | None = None

    def take(self, engine: Engine, number: int) -> bool:
        with self._turn:
            self._locks = self._locks or (_FileLocks if engine.dialect.name == "sqlite" else _ServerLocks)(engine)
            if taken := number not in self._held and self._locks.take(number):
                self._held.add(number)
            self._close_if_idle()
            return taken

    def release(self, number: int) -> None:
        with self._turn:
            self._held.remove(number)
            if self._locks:
                self._locks.release(number)
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        if self._locks and not self._held:
            self._locks.close()
            self._locks = None


_BY_DATABASE: dict[URL, _Claims] = {}


@contextmanager
def claim(engine: Engine, key: str) -> Iterator[bool]:
    """Whether the caller has the claim. It does not wait. Whoever gets it must look again for a stored result."""
    claims, number = _BY_DATABASE.setdefault(engine.url, _Claims()), int(digest(key)[:15], 16)
    taken = claims.take(engine, number)
    try:
        yield taken
    finally:
        if taken:
            claims.release(number)
