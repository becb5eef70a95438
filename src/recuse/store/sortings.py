"""How a model sorted each disagreement, under a hash of the two written reasons."""

from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Engine, column, select, table

from recuse.records import Record
from recuse.store.database import insert_new, paged, writing

Kind = Literal["talking_past", "disagreeing", "unclear"]
SORTINGS = table("sortings", column("key"), column("record"))


class Sorting(Record):
    kind: Kind
    labelled_by: str
    """The model."""
    explanation: str = ""


def read_sortings(engine: Engine) -> dict[str, Sorting]:
    return {row.key: Sorting.model_validate_json(row.record) for row in paged(engine, select(SORTINGS), SORTINGS.c.key)}


def put_sortings(engine: Engine, sortings: Mapping[str, Sorting]) -> None:
    with writing(engine) as connection:
        connection.execute(SORTINGS.delete().where(SORTINGS.c.key.in_(sortings)))
        rows = [{"key": key, "record": sorting.model_dump_json()} for key, sorting in sortings.items()]
        insert_new(connection, SORTINGS, rows)
