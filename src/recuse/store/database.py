"""Opens the database, and migrates it to the current schema."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    MetaData,
    Row,
    Select,
    TableClause,
    create_engine,
    event,
    inspect,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from recuse.errors import BadInput, RecuseError
from recuse.files import write_text
from recuse.redaction import redact
from recuse.store.server import VARIABLE, address, server_engine, server_url

FILE, SERVER_NOTE = "recuse.db", "database.txt"
PAGE_ROWS = 500
_TURN = threading.Lock()


def open_database(state: Path) -> Engine:
    """The server that the environment names, or else a file under `state`."""
    state.mkdir(parents=True, exist_ok=True)
    with FileLock(state / "recuse.db.lock"):
        if (url := server_url()) is None:
            require_no_server(state)
            return open_file(state)
        engine = open_server(url)
        if _last_server(state) != address(url):
            if (state / FILE).exists():
                _copy(open_file(state), engine)
            write_text(state / SERVER_NOTE, address(url))
        return engine


def _last_server(state: Path) -> str | None:
    return note.read_text(encoding="utf-8") if (note := state / SERVER_NOTE).exists() else None


def require_no_server(state: Path) -> None:
    """The file lacks the server's halts, so a process that fell back on it would train a halted profile."""
    if last := _last_server(state):
        raise BadInput(
            f"The halts and verdicts are in PostgreSQL at {last}. Set {VARIABLE}. "
            f"To go on without them, delete {state / SERVER_NOTE}."
        )


def open_server(url: URL) -> Engine:
    return _migrated(server_engine(url), f"PostgreSQL at {address(url)}")


def open_file(state: Path) -> Engine:
    # Python's sqlite3 opens no transaction before DDL, so a killed migration would be left half done.
    engine = create_engine(
        URL.create("sqlite", database=str(state / FILE)),
        connect_args={"timeout": 60, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "begin", _begin)
    return _migrated(engine, str(state / FILE))


def _migrated(engine: Engine, name: str) -> Engine:
    @event.listens_for(engine, "handle_error")
    def explain(context: ExceptionContext) -> None:
        if isinstance(context.sqlalchemy_exception, OperationalError) and not context.is_pre_ping:
            raise RecuseError(redact(f"Cannot use {name}: {context.original_exception}")) from None

    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "recuse.store:migrations")
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise RecuseError(f"{name} was written by a newer recuse, or by another program: {error}") from error
    return engine


def _copy(source: Engine, destination: Engine) -> None:
    """Adds every row that the destination lacks, in one transaction."""
    schema = MetaData()
    with reading(source) as old, destination.begin() as new:
        schema.reflect(new, only=lambda name, _: name != "alembic_version" and inspect(old).has_table(name))
        for each in schema.tables.values():
            # The destination numbers such rows for itself, so they are told apart by their other columns.
            columns = [column for column in each.columns if column is not each.autoincrement_column]
            kept = set() if each.autoincrement_column is None else set(new.execute(select(*columns)))
            for rows in old.execute(select(*columns).order_by(*each.primary_key)).partitions(PAGE_ROWS):
                insert_new(new, each, [row._asdict() for row in rows if row not in kept])
    source.dispose()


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
