"""recuse's database: verdicts, the texts that they were about, reviews, and replies that were paid for."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, cast

from sqlalchemy import ColumnClause, Connection, Engine, TableClause, select

from recuse.purge.compact import compact
from recuse.purge.subject import TASK_CHARACTERS, Removal, Subject, counted
from recuse.records import digest
from recuse.review.disputes import find_disputes
from recuse.store.database import PAGE_ROWS, paged, reading, writing
from recuse.store.halts import Halts
from recuse.store.matchups import MATCHUPS, TEXTS, load_texts
from recuse.store.queue import ASSIGNMENTS, QUEUE, VOTES
from recuse.store.reviews import REVIEWS, read_reviews
from recuse.store.sortings import SORTINGS, read_sortings
from recuse.store.verdicts import VERDICTS
from recuse.store.work import WORK


class Stored:
    def __init__(self, engine: Engine, name: str, subject: Subject) -> None:
        self._engine, self._name, self._subject = engine, name, subject
        self._matchups: set[str] = set()
        self._texts: set[str] = set()
        self._find_matchups()
        reviews = read_reviews(engine)
        self._reviews = sum(review.matchup in self._matchups for review in reviews)
        subject.reviewed |= bool(self._reviews)
        kept = {dispute.key for dispute in find_disputes(reviews) if dispute.matchup not in self._matchups}
        self._sortings = read_sortings(engine).keys() - kept

    def _find_matchups(self) -> None:
        problems: dict[str, tuple[bool, set[str]]] = {}
        staying: set[str] = set()
        for row in paged(self._engine, select(MATCHUPS), MATCHUPS.c.id):
            record = json.loads(row.record)
            if (reference := record["problem"]) not in problems:
                problems[reference] = self._examine(reference)
            goes, texts = problems[reference]
            (self._texts if goes else staying).update(texts, (response["text"] for response in record["responses"]))
            self._matchups.update([row.id] if goes else [])
        self._texts -= staying

    def _examine(self, reference: str) -> tuple[bool, set[str]]:
        """Whether a problem is the dataset's, by its id or by its text, and the texts that it refers to."""
        subject = self._subject
        with reading(self._engine) as connection:
            problem = load_texts(connection, [reference])[reference]
        documents = {document["text"] for document in problem.get("documents", ())}
        shared = ((documents or {digest(problem["instructions"])}) & subject.own.texts) - subject.others.texts
        if goes := subject.owns(problem["id"]) or bool(shared and problem["id"] not in subject.others.ids):
            subject.adopt(problem["id"])
            subject.own.tasks.add(problem["instructions"][:TASK_CHARACTERS])
        return goes, {reference, *documents}

    def removals(self) -> Iterator[Removal]:
        engine, owns = self._engine, self._subject.owns
        verdicts = [
            row.key
            for row in paged(engine, select(VERDICTS), VERDICTS.c.key)
            if (row.matchup in self._matchups if row.matchup else owns(json.loads(row.record)["problem_id"]))
        ]
        rows = paged(engine, select(WORK.c.key, WORK.c.problem_id), WORK.c.key)
        work = [row.key for row in rows if row.problem_id is None or owns(row.problem_id)]
        if what := counted(verdict=len(verdicts), review=self._reviews, text=len(self._texts), stored_call=len(work)):
            yield Removal(self._name, what, lambda: self._delete(verdicts, work))

    def _delete(self, verdicts: list[str], work: list[str]) -> None:
        with writing(self._engine) as connection:
            given = connection.execute(select(ASSIGNMENTS.c.id, ASSIGNMENTS.c.matchup)).all()
            _delete(connection, REVIEWS.c.assignment, [row.id for row in given if row.matchup in self._matchups])
            for column in (ASSIGNMENTS.c.matchup, QUEUE.c.matchup, VOTES.c.matchup, MATCHUPS.c.id):
                _delete(connection, column, self._matchups)
            _delete(connection, VERDICTS.c.key, verdicts)
            _delete(connection, TEXTS.c.hash, self._texts)
            _delete(connection, WORK.c.key, work)
            _delete(connection, SORTINGS.c.key, self._sortings)

    def finish(self) -> None:
        """Also after nothing was deleted, since an earlier purge may have been stopped before this."""
        halts = Halts(self._engine)
        for halt in [*halts.standing(), *halts.cleared()]:
            if halt.checkpoint and self._subject.trainings.get(halt.training_id):
                halts.amend(halt.training_id, checkpoint=None)
        if self._engine.dialect.name == "sqlite":
            return compact(Path(str(self._engine.url.database)))
        tables = ", ".join(table.name for table in (VERDICTS, TEXTS, MATCHUPS, WORK, ASSIGNMENTS, REVIEWS, SORTINGS))
        with reading(self._engine).execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {tables}")
        return None


def _delete(connection: Connection, column: ColumnClause[Any], keys: Collection[str]) -> None:
    listed, table = list(keys), cast(TableClause, column.table)
    for start in range(0, len(listed), PAGE_ROWS):
        connection.execute(table.delete().where(column.in_(listed[start : start + PAGE_ROWS])))
