"""The problem and the two responses that a verdict was about. Each text is kept once, under its hash."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, column, select, table

from recuse.records import Comparison, Problem, digest
from recuse.store.database import insert_new

_TEXTS = table("texts", column("hash"), column("content"))
_MATCHUPS = table("matchups", column("id"), column("record"))


def matchup_id(comparison: Comparison) -> str:
    """The same for both orders of the responses, and for every judge."""
    problem = comparison.problem.model_dump(exclude={"origin", "split"}, exclude_defaults=True)
    responses = (response.model_dump(exclude_defaults=True) for response in (comparison.a, comparison.b))
    return digest(problem, sorted(map(digest, responses)))


def keep_matchup(connection: Connection, comparison: Comparison) -> str:
    key = matchup_id(comparison)
    if not connection.scalar(select(_MATCHUPS.c.id).where(_MATCHUPS.c.id == key)):
        problem = comparison.problem.model_dump(mode="json")
        responses = [response.model_dump(mode="json") for response in (comparison.a, comparison.b)]
        holders = [*problem["documents"], *responses]
        for holder, reference in zip(holders, _keep(connection, [h["text"] for h in holders]), strict=True):
            holder["text"] = reference
        record = {"problem": _keep(connection, [problem])[0], "responses": responses}
        insert_new(connection, _MATCHUPS, [{"id": key, "record": json.dumps(record)}])
    return key


def outlines(connection: Connection, keys: Collection[str]) -> dict[str, Comparison]:
    """Match-ups in which each document and response holds, in place of its text, a reference for `load_texts`."""
    rows = connection.execute(select(_MATCHUPS).where(_MATCHUPS.c.id.in_(keys)))
    records = {row.id: json.loads(row.record) for row in rows}
    texts = load_texts(connection, {record["problem"] for record in records.values()})
    problems = {reference: Problem.model_validate(problem) for reference, problem in texts.items()}
    return {
        key: Comparison(problem=problems[record["problem"]], a=record["responses"][0], b=record["responses"][1])
        for key, record in records.items()
    }


def load_matchup(connection: Connection, key: str, *, sources: bool = True) -> Comparison:
    """Without `sources`, the documents keep their references."""
    outline = outlines(connection, [key])[key]
    documents = outline.problem.documents
    texts = load_texts(connection, {outline.a.text, outline.b.text, *(d.text for d in documents if sources)})
    a, b = (response.model_copy(update={"text": texts[response.text]}) for response in (outline.a, outline.b))
    if sources:
        documents = tuple(document.model_copy(update={"text": texts[document.text]}) for document in documents)
    return Comparison(problem=outline.problem.model_copy(update={"documents": documents}), a=a, b=b)


def load_texts(connection: Connection, references: Collection[str]) -> dict[str, Any]:
    rows = connection.execute(select(_TEXTS).where(_TEXTS.c.hash.in_(references)))
    return {row.hash: json.loads(row.content) for row in rows}


def _keep(connection: Connection, values: Iterable[object]) -> Sequence[str]:
    # As JSON, because PostgreSQL's text cannot hold a NUL.
    rows = [{"hash": digest(value), "content": json.dumps(value)} for value in values]
    insert_new(connection, _TEXTS, sorted(rows, key=lambda row: row["hash"]))
    return [row["hash"] for row in rows]
