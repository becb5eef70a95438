"""A deleted row stays in a SQLite file's free pages, and in its write-ahead log, until the file is rewritten."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from recuse.errors import RecuseError


def compact(path: Path, statements: Iterable[str] = ()) -> None:
    advice = "Stop `recuse serve`, `review` and `judge`, free some disk, and purge again."
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            for statement in [*statements, "VACUUM"]:
                database.execute(statement)
            is_busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise RecuseError(f"{path} could not be rewritten: {error}. {advice}") from error
    if is_busy:
        raise RecuseError(f"{path} is being read, so its log still holds what was deleted. {advice}")
