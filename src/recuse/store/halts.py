"""Halts. One blocks its profile until it is cleared, and refuses its training run for good."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Boolean, Connection, Engine, column, select, table

from recuse.records import Halt
from recuse.store.database import reading, writing

_HALTS = table("halts", column("training_id"), column("profile"), column("standing", Boolean), column("record"))


def _find(connection: Connection, *conditions: Any) -> list[Halt]:
    records = connection.scalars(select(_HALTS.c.record).where(*conditions))
    return sorted(map(Halt.model_validate_json, records), key=lambda halt: halt.created_at)


class Halts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, halt: Halt) -> Halt:
        """Store a halt unless its training run has one, and return the one that is stored."""
        with writing(self._engine) as connection:
            if stored := _find(connection, _HALTS.c.training_id == halt.training_id):
                return stored[0]
            row = {"training_id": halt.training_id, "profile": halt.profile, "record": halt.model_dump_json()}
            connection.execute(_HALTS.insert().values(**row, standing=True))
        return halt

    def of_training(self, training_id: str) -> Halt | None:
        return next(iter(self._where(_HALTS.c.training_id == training_id)), None)

    def standing(self, profile: str | None = None) -> list[Halt]:
        return [halt for halt in self._where(_HALTS.c.standing) if profile in (None, halt.profile)]

    def cleared(self) -> list[Halt]:
        return self._where(~_HALTS.c.standing)

    def clear(self, profile: str, by: str, reason: str) -> list[Halt]:
        clearance = {"cleared_at": datetime.now(UTC), "cleared_by": by, "cleared_because": reason}
        with writing(self._engine) as connection:
            standing = _find(connection, _HALTS.c.standing, _HALTS.c.profile == profile)
            cleared = [halt.model_copy(update=clearance) for halt in standing]
            for halt in cleared:
                row = _HALTS.update().where(_HALTS.c.training_id == halt.training_id)
                connection.execute(row.values(standing=False, record=halt.model_dump_json()))
        return cleared

    def amend(self, training_id: str, **checkpoint: object) -> None:
        """Change what a halt offers to go on from. It stands, or stays cleared, as before."""
        this = _HALTS.c.training_id == training_id
        with writing(self._engine) as connection:
            for halt in _find(connection, this):
                record = halt.model_copy(update=checkpoint).model_dump_json()
                connection.execute(_HALTS.update().where(this).values(record=record))

    def _where(self, condition: Any) -> list[Halt]:
        with reading(self._engine) as connection:
            return _find(connection, condition)
