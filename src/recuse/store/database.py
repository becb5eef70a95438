"""Opens the database, and migrates it to the current schema."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event


def open_database(state: Path) -> Engine:
    state.mkdir(parents=True, exist_ok=True)
    # Python's sqlite3 opens no transaction before DDL, so a killed migration would be left half done.
    engine = create_engine(
        URL.create("sqlite", database=str(state / "recuse.db")), connect_args={"timeout": 60, "isolation_level": None}
    )
    event.listen(engine, "begin", _begin)
    with FileLock(state / "recuse.db.lock"), engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "recuse.store:migrations")
        command.upgrade(config, "head")
    return engine


def _begin(connection: Any) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")
