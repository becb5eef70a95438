"""Tasks and responses from the files that a user names."""

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from recuse.data import lab
from recuse.data.datasets import read_problems
from recuse.data.open_tasks import listed, open_fields
from recuse.diagnostics.answers import with_thinking_opened
from recuse.diagnostics.foreign import completion_text
from recuse.errors import BadInput
from recuse.formats.cells import optional_flag
from recuse.formats.documents import read_document, read_documents
from recuse.formats.names import check_spellings, loosely
from recuse.formats.tables import MAX_BYTES, Row, read_table
from recuse.records import Document, Problem, Response

logger = logging.getLogger(__name__)

_TASK_COLUMNS = {"id", "task", "instructions", "documents", "context", "rubric", "providers"}
_TASK_ALIASES = {
    **dict.fromkeys(["task_id", "problem_id"], "id"),
    **dict.fromkeys(["question", "prompt"], "instructions"),
    "criteria": "rubric",
    "provider": "providers",
}
_RESPONSE_ALIASES = {
    **dict.fromkeys(["task_id", "problem_id"], "task"),
    **dict.fromkeys(["text", "completion", "answer"], "response"),
}


def documents_at(path: Path) -> tuple[Document, ...]:
    if not path.is_dir():
        return (read_document(path),)
    documents, unreadable = read_documents(path)
    if unreadable or not documents:
        raise BadInput("\n  ".join(["Mend or remove these files:", *unreadable]) if unreadable else f"{path} is empty.")
    return tuple(documents)


def read_task(path: Path) -> Problem:
    """A folder of the Legal Agent Benchmark, or a file of instructions."""
    if path.is_dir() or path.name == "task.json":
        return lab.read_task(path if path.is_dir() else path.parent)
    return Problem(id=path.stem, task=path.stem, instructions=read_document(path).text, choices=(), origin=str(path))


def read_tasks(path: Path) -> list[Problem]:
    """A folder of the Legal Agent Benchmark, a file of `Problem` records, or a table."""
    if path.is_dir():
        problems = lab.read_tasks(path, "lab")
    elif _holds_records(path):
        problems = read_problems(path)
    else:
        documents = cache(lambda name: documents_at(_beside(path, name)))
        rows = read_table(path, ["instructions"], _TASK_ALIASES, _TASK_COLUMNS)
        unread = sorted({column for row in rows for column in row.cells} - _TASK_COLUMNS)
        if "document" in unread:
            raise BadInput(f"{path}: rename `document` to `context` if it holds text, or `documents` if paths.")
        if unread:
            logger.warning("%s: the judge will not see the columns %s.", path.name, ", ".join(unread))
        problems = [
            _problem(path, row, documents(name) if (name := row.cells.get("documents")) else ()) for row in rows
        ]
    if not problems:
        raise BadInput(f"{path} holds no task.")
    if repeated := [name for name, count in Counter(problem.id for problem in problems).items() if count > 1]:
        raise BadInput(f"{path} has the task {repeated[0]} more than once. Give each its own id.")
    return problems


def read_responses(path: Path, problems: Sequence[Problem], model: str | None = None) -> list[Response]:
    """Those to `problems`, from a folder of runs or a table. A table with no `model` column is all by `model`."""
    if path.is_dir():
        return lab.read_responses(path, problems)
    tasks = Counter(problem.task for problem in problems)
    ids = {p.task: p.id for p in problems if tasks[p.task] == 1} | {p.id: p.id for p in problems}
    alike = {loosely(name): name for name in ids}
    responses: dict[tuple[str, str], Response] = {}
    rows = read_table(path, ["task"] if model else ["task", "model"], _RESPONSE_ALIASES, ("model", "response", "file"))
    check_spellings(str(path), (row.cells.get("model", "") for row in rows), "model")
    for row in rows:
        where, key = f"{path}, row {row.number}", (ids.get(row.cells["task"], ""), row.cells.get("model", model) or "")
        if not (row.cells["task"] and key[1]):
            raise BadInput(f"{where} lacks its task or its model.")
        if not key[0] and (meant := alike.get(loosely(row.cells["task"]))):
            raise BadInput(f"{where} names the task {row.cells['task']!r}. Spell it as the tasks do: {meant!r}.")
        if key in responses:
            raise BadInput(f"{where} is a second response of {key[1]} to {key[0]}. Keep one, or rename its model.")
        try:
            truncated = bool(optional_flag(row.cells.get("truncated", "")))
        except ValueError:
            raise BadInput(f"{where}: `truncated` must be true or false.") from None
        if key[0]:
            text = _text(path, row, truncated)
            responses[key] = Response(problem_id=key[0], model=key[1], text=text, truncated=truncated)
    if others := [row for row in rows if row.cells["task"] not in ids]:
        first = f"row {others[0].number}: {others[0].cells['task']}"
        logger.warning("%s: %d rows are left out, as they answer none of the tasks (%s).", path, len(others), first)
    return list(responses.values())


def _holds_records(path: Path) -> bool:
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as lines:
        first = json.loads(lines.readline(MAX_BYTES)) if b"{" in lines.peek()[:10] else None
        return isinstance(first, dict) and (type(first.get("version")) is int or type(first.get("documents")) is list)
    return False


def _beside(table: Path, name: str) -> Path:
    """A table from elsewhere must not get the user's other files sent to a judge."""
    path = (table.parent / name.replace("\\", "/")).resolve()
    if not path.is_relative_to(table.resolve().parent):
        raise BadInput(f"{table} names {name}, which is outside the table's folder. Move it in.")
    return path


def _problem(path: Path, row: Row, documents: tuple[Document, ...]) -> Problem:
    cells, where = row.cells, f"{path}, row {row.number}"
    if not ((name := cells.get("id") or cells.get("task")) and cells["instructions"]):
        raise BadInput(f"{where} lacks its `id` or its `instructions`.")
    context = [Document(name="context", text=cells["context"])] if cells.get("context") else []
    providers = [word for item in listed(cells, "providers", where) for word in re.findall(r"[^,;\s]+", item.lower())]
    return Problem(
        id=name,
        task=cells.get("task") or name,
        instructions=cells["instructions"],
        documents=(*documents, *context),
        choices=(),
        providers=tuple(providers) if cells.get("providers") else None,
        origin=where,
        **open_fields({"rubric": cells.get("rubric", "")}, where),
    )


def _text(path: Path, row: Row, truncated: bool) -> str:
    cells = row.cells
    if cells.get("file") and not cells.get("response"):
        return with_thinking_opened(lab.read_deliverables(_beside(path, cells["file"])))
    # An empty cell may be a response that was never collected, which must not count as a loss.
    may_be_empty = "response" in cells and (truncated or ("version" in cells and path.suffix == ".jsonl"))
    if cells.get("file") or not (cells.get("response") or may_be_empty):
        raise BadInput(f"{path}, row {row.number} needs either a `response` or a `file`. Remove a row that has none.")
    return completion_text(cells["response"])
