"""The people who may sign in. Of each one's secret, only a hash is kept."""

import secrets
from typing import Any, Literal

from sqlalchemy import Connection, Engine, bindparam, column, select, table

from recuse.errors import BadInput
from recuse.records import Record, digest
from recuse.store.database import reading, writing

Mode = Literal["assisted", "blind"]
REVIEWERS = table("reviewers", column("id"), column("secret_hash"), column("record"))
_BY_SECRET = select(REVIEWERS.c.record).where(REVIEWERS.c.secret_hash == bindparam("hash"))
MAX_NAME = 100


class Reviewer(Record):
    name: str
    mode: Mode = "assisted"
    areas: tuple[str, ...] = ()
    """Empty for every practice area."""
    study: bool = False
    """May open the study page, which names models and shows verdicts."""
    unblinded: bool = False
    """Has ever been allowed to."""
    revoked: bool = False

    @property
    def id(self) -> str:
        return _id(self.name)


def _id(name: str) -> str:
    return digest(name.casefold().split())


class Reviewers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, reviewer: Reviewer) -> str:
        """Returns the secret of their link."""
        if not (reviewer.name.strip() and reviewer.name.isprintable() and len(reviewer.name) <= MAX_NAME):
            raise BadInput(f"A reviewer's name is one line of 1 to {MAX_NAME} characters.")
        with writing(self._engine) as connection:
            if connection.scalar(select(REVIEWERS.c.id).where(REVIEWERS.c.id == reviewer.id)):
                raise BadInput(f"{reviewer.name} is a reviewer already. `recuse review link` makes them a new link.")
            secret = secrets.token_urlsafe(32)
            row = {"id": reviewer.id, "secret_hash": digest(secret), "record": _checked(reviewer).model_dump_json()}
            connection.execute(REVIEWERS.insert(), row)
        return secret

    def change(self, name: str, **changes: Any) -> Reviewer:
        with writing(self._engine) as connection:
            return _update(connection, name, changes)

    def renew(self, name: str) -> str:
        """The old link stops working, also where it has signed someone in."""
        secret = secrets.token_urlsafe(32)
        with writing(self._engine) as connection:
            _update(connection, name, {"revoked": False}, secret_hash=digest(secret))
        return secret

    def revoke(self, name: str) -> Reviewer:
        with writing(self._engine) as connection:
            return _update(connection, name, {"revoked": True}, secret_hash=None)

    def holding(self, secret: str) -> Reviewer | None:
        with reading(self._engine) as connection:
            record = connection.scalar(_BY_SECRET, {"hash": digest(secret)})
        return Reviewer.model_validate_json(record) if record else None

    def all(self) -> list[Reviewer]:
        with reading(self._engine) as connection:
            records = connection.scalars(select(REVIEWERS.c.record)).all()
        return sorted(map(Reviewer.model_validate_json, records), key=lambda reviewer: reviewer.name.casefold())


def _checked(reviewer: Reviewer) -> Reviewer:
    unblinded = reviewer.unblinded or reviewer.study
    if unblinded and reviewer.mode == "blind":
        raise BadInput(
            f"{reviewer.name} cannot both review blind and have been given the study page, which shows the verdicts."
        )
    return reviewer.model_copy(update={"unblinded": unblinded})


def _update(connection: Connection, name: str, changes: dict[str, Any], **columns: Any) -> Reviewer:
    named = REVIEWERS.c.id == _id(name)
    record = connection.scalar(select(REVIEWERS.c.record).where(named).with_for_update())
    if not record:
        raise BadInput(f"There is no reviewer called {name}. `recuse review list` shows who there is.")
    reviewer = _checked(Reviewer.model_validate_json(record).model_copy(update=changes))
    connection.execute(REVIEWERS.update().where(named), {"record": reviewer.model_dump_json(), **columns})
    return reviewer
