"""PostgreSQL, for state that several machines share. Its URL holds a password, so it comes from the environment."""

import os
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from recuse.errors import BadInput

VARIABLE = "RECUSE_DATABASE_URL"
MAX_CONNECTIONS = 6
"""Of one process, however many threads it has. A server allows 100 in all by default."""

_WRITERS_LOCK = int.from_bytes(b"recuse")
# So that the server frees the locks of a machine that has lost its power or network, within a minute.
_KEEPALIVES = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"


def server_url(variable: str = VARIABLE) -> URL | None:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # After a second @ or a stray ?, part of the password would be read as the host, and be quoted in errors.
    stray = text.count("@") != bool(url and url.username)
    if url is None or stray or url.get_backend_name() not in ("postgres", "postgresql") or not url.database:
        raise BadInput(
            f"{variable} must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE. In the password, write @ as %40."
        )
    return url.set(drivername="postgresql+psycopg")


def address(url: URL) -> str:
    """Without the user or the password."""
    return f"{url.host or url.query.get('host', 'localhost')}:{url.port or 5432}/{url.database}"


def server_engine(url: URL) -> Engine:
    try:
        engine = create_engine(
            url.update_query_dict({"connect_timeout": "10", **url.query}),
            pool_size=MAX_CONNECTIONS,
            max_overflow=0,
            pool_timeout=600,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise BadInput("PostgreSQL needs its driver. Install recuse with its `team` extra.") from error
    event.listen(engine, "connect", _keep_alive)
    event.listen(engine, "begin", _take_turn)
    return engine


def _keep_alive(connection: Any, record: object) -> None:
    connection.execute(_KEEPALIVES)
    connection.commit()


def _take_turn(connection: Connection) -> None:
    """Writers take turns, as they do in SQLite, so that what one has read still holds when it writes."""
    if not connection.get_execution_options().get("reading"):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
