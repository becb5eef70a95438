"""Verdicts, keyed by everything that shaped them, so that no match-up is judged twice."""

from sqlalchemy import Engine, column, select, table

from recuse.records import Comparison, Judge, Verdict, digest

_VERDICTS = table("verdicts", column("key"), column("record"))


def verdict_key(judge: Judge, comparison: Comparison) -> str:
    content = comparison.model_dump(exclude={"problem": {"origin", "split"}})
    return digest(judge.name, judge.version, content)


class Verdicts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, key: str) -> Verdict | None:
        with self._engine.begin() as connection:
            record = connection.scalar(select(_VERDICTS.c.record).where(_VERDICTS.c.key == key))
        return Verdict.model_validate_json(record) if record else None

    def put(self, key: str, verdict: Verdict, comparison: Comparison) -> None:
        """The first verdict under a key stands."""
        with self._engine.begin() as connection:
            if not connection.scalar(select(_VERDICTS.c.key).where(_VERDICTS.c.key == key)):
                connection.execute(_VERDICTS.insert().values(key=key, record=verdict.model_dump_json()))
