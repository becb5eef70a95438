"""Opens the database, and migrates it to the current schema."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import URL, ColumnElement, Connection, Engine, Row, Select, TableClause, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite

PAGE_ROWS = 500
_TURN = threading.Lock()


def open_database(state: Path) -> Engine:
    state.mkdir(parents=True, exist_ok=True)
    # Python's sqlite3 opens no transaction before DDL, so a killed migration would be left half done.
    engine = create_engine(
        URL.create("sqlite", database=str(state / "recuse.db")),
        connect_args={"timeout": 60, "isolation_level": None},
        max_overflow=-1,
    )
    event.listen(engine, "begin", _begin)
    with FileLock(state / "recuse.db.lock"), engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "recuse.store:migrations")
        command.upgrade(config, "head")
    return engine


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN" if connection.get_execution_options().get("reading") else "BEGIN IMMEDIATE")


def reading(engine: Engine) -> Connection:
    """A connection for queries only, which does not queue behind those that may write."""
    return engine.connect().execution_options(reading=True)


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """A transaction. Threads take turns here, since SQLite makes a waiting writer sleep and try again."""
    with _TURN, engine.begin() as connection:
        yield connection


def paged(engine: Engine, query: Select[Any], key: ColumnElement[Any]) -> Iterator[Row[Any]]:
    """A long query's rows in order of a unique key. A reader holds writers up, so each page is its own query."""
    query = query.add_columns(key.label("page_key")).order_by(key).limit(PAGE_ROWS)
    page = query
    while True:
        with reading(engine) as connection:
            rows = connection.execute(page).all()
        yield from rows
        if len(rows) < PAGE_ROWS:
            return
        page = query.where(key > rows[-1].page_key)


def insert_new(connection: Connection, into: TableClause, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose keys are not taken, also when another writer takes one at the same moment."""
    insert = postgresql.insert if connection.dialect.name == "postgresql" else sqlite.insert
    if rows:
        connection.execute(insert(into).on_conflict_do_nothing(), rows)
