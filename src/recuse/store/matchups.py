"""The problem and the two responses that a verdict was about. Each text is kept once, under its hash."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from sqlalchemy import Connection, Engine, column, select, table

from recuse.records import Comparison, Problem, digest
from recuse.store.database import insert_new, reading

TEXTS = table("texts", column("hash"), column("content"))
MATCHUPS = table("matchups", column("id"), column("record"))


def matchup_id(comparison: Comparison) -> str:
    """The same for both orders of the responses, and for every judge."""
    responses = (response.model_dump(exclude_defaults=True) for response in (comparison.a, comparison.b))
    return digest(comparison.problem.fingerprint, sorted(map(digest, responses)))


def keep_matchups(connection: Connection, comparisons: Mapping[str, Comparison]) -> None:
    """Each under its `matchup_id`."""
    texts: dict[str, object] = {}

    def refer(holder: dict[str, Any]) -> dict[str, Any]:
        texts[reference := digest(holder["text"])] = holder["text"]
        return holder | {"text": reference}

    outline = cache(lambda response: refer(response.model_dump(exclude_defaults=True)))
    problems, rows = {}, []
    for key, comparison in sorted(comparisons.items()):
        problems[fingerprint := comparison.problem.fingerprint] = comparison.problem
        record = {"problem": fingerprint, "responses": [outline(comparison.a), outline(comparison.b)]}
        rows.append({"id": key, "record": json.dumps(record)})
    kept = connection.scalars(select(TEXTS.c.hash).where(TEXTS.c.hash.in_(problems))).all()
    for fingerprint in problems.keys() - kept:
        fields = problems[fingerprint].model_dump(exclude_defaults=True)
        texts[fingerprint] = fields | {"documents": list(map(refer, fields.get("documents", ())))}
    # As JSON, because PostgreSQL's text cannot hold a NUL.
    insert_new(connection, TEXTS, [{"hash": key, "content": json.dumps(texts[key])} for key in sorted(texts)])
    insert_new(connection, MATCHUPS, rows)


def outlines(connection: Connection, keys: Collection[str]) -> dict[str, Comparison]:
    """Match-ups in which each document and response holds, in place of its text, a reference for `load_texts`."""
    rows = connection.execute(select(MATCHUPS).where(MATCHUPS.c.id.in_(keys)))
    records = {row.id: json.loads(row.record) for row in rows}
    texts = load_texts(connection, {record["problem"] for record in records.values()})
    problems = {reference: Problem.model_validate(problem) for reference, problem in texts.items()}
    return {
        key: Comparison(problem=problems[record["problem"]], a=record["responses"][0], b=record["responses"][1])
        for key, record in records.items()
    }


def outline_problem(engine: Engine, key: str) -> Problem:
    """A match-up's problem, whose documents hold references."""
    with reading(engine) as connection:
        return outlines(connection, [key])[key].problem


def load_matchup(engine: Engine, key: str, model_a: str, *, sources: bool = True) -> Comparison:
    """With `model_a` as A. Without `sources`, the documents keep their references."""
    with reading(engine) as connection:
        outline = outlines(connection, [key])[key]
        documents = outline.problem.documents
        texts = load_texts(connection, {outline.a.text, outline.b.text, *(d.text for d in documents if sources)})
    outline = outline if outline.a.model == model_a else outline.swap()
    a, b = (response.model_copy(update={"text": texts[response.text]}) for response in (outline.a, outline.b))
    if sources:
        documents = tuple(document.model_copy(update={"text": texts[document.text]}) for document in documents)
    return Comparison(problem=outline.problem.model_copy(update={"documents": documents}), a=a, b=b)


def load_texts(connection: Connection, references: Collection[str]) -> dict[str, Any]:
    rows = connection.execute(select(TEXTS).where(TEXTS.c.hash.in_(references)))
    return {row.hash: json.loads(row.content) for row in rows}
