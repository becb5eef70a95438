"""The problem and the two responses that a verdict was about. Each text is kept once, under its hash."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, column, select, table

from recuse.records import Comparison, Problem, Response, digest
from recuse.store.database import insert_new

_TEXTS = table("texts", column("hash"), column("content"))
MATCHUPS = table("matchups", column("id"), column("record"))


def matchup_id(comparison: Comparison) -> str:
    """The same for both orders of the responses, and for every judge."""
    problem = comparison.problem.model_dump(exclude={"origin", "split"})
    return digest(problem, sorted(digest(response.model_dump()) for response in (comparison.a, comparison.b)))


def keep_matchup(connection: Connection, comparison: Comparison) -> str:
    key = matchup_id(comparison)
    if not connection.scalar(select(MATCHUPS.c.id).where(MATCHUPS.c.id == key)):
        problem = comparison.problem.model_dump(mode="json")
        responses = [response.model_dump(mode="json") for response in (comparison.a, comparison.b)]
        holders = [*problem["documents"], *responses]
        for holder, reference in zip(holders, _keep(connection, [h["text"] for h in holders]), strict=True):
            holder["text"] = reference
        record = {"problem": _keep(connection, [problem])[0], "responses": responses}
        insert_new(connection, MATCHUPS, [{"id": key, "record": json.dumps(record)}])
    return key


def load_matchup(connection: Connection, key: str, *, sources: bool = True) -> Comparison:
    """Without `sources`, each document holds in place of its text a reference for `load_text`."""
    record = json.loads(connection.execute(select(MATCHUPS.c.record).where(MATCHUPS.c.id == key)).scalar_one())
    problem = load_text(connection, record["problem"])
    for holder in [*record["responses"], *(problem["documents"] if sources else ())]:
        holder["text"] = load_text(connection, holder["text"])
    a, b = map(Response.model_validate, record["responses"])
    return Comparison(problem=Problem.model_validate(problem), a=a, b=b)


def load_text(connection: Connection, reference: str) -> Any:
    return json.loads(connection.execute(select(_TEXTS.c.content).where(_TEXTS.c.hash == reference)).scalar_one())


def _keep(connection: Connection, values: Iterable[object]) -> Sequence[str]:
    # As JSON, because PostgreSQL's text cannot hold a NUL.
    rows = [{"hash": digest(value), "content": json.dumps(value)} for value in values]
    insert_new(connection, _TEXTS, sorted(rows, key=lambda row: row["hash"]))
    return [row["hash"] for row in rows]
