"""A user's table of yes/no questions, multiple-choice questions and open-ended tasks."""

import logging
from pathlib import Path
from string import ascii_uppercase

from recuse.data.open_tasks import OPEN_COLUMNS, listed, open_fields
from recuse.errors import BadInput
from recuse.formats.cells import flag
from recuse.formats.names import check_spellings
from recuse.formats.tables import Row, column_key, read_table
from recuse.records import YES_NO, Document, Problem, Split, digest

logger = logging.getLogger(__name__)

_OPTION_COLUMNS = [f"option_{letter}" for letter in ascii_uppercase.lower()]
COLUMNS = {
    "question",
    "answer",
    "id",
    "task",
    "document",
    "document_id",
    "split",
    "choices",
    *_OPTION_COLUMNS,
    *OPEN_COLUMNS,
}
ALIASES = {
    **dict.fromkeys(["questions", "prompt", "instructions"], "question"),
    **dict.fromkeys(["answers", "label", "correct_answer"], "answer"),
    **dict.fromkeys(["text", "context", "passage", "clause", "contract"], "document"),
    "document_name": "document_id",
    "options": "choices",
    "criteria": "rubric",
    "weights": "rubric_weights",
    **{
        spelling: column
        for number, column in enumerate(_OPTION_COLUMNS, 1)
        for spelling in (column[-1], f"choice_{column[-1]}", f"option_{number}", f"choice_{number}")
    },
}
_SPLITS: dict[str, Split | None] = {
    "": None, "train": "train", "training": "train", "heldout": "heldout", "held_out": "heldout", "test": "heldout",
}  # fmt: skip


def yes_or_no(text: str) -> str | None:
    """Text that means neither is kept, for validation to report."""
    try:
        return "Yes" if flag(text.rstrip(".")) else "No"
    except ValueError:
        return text or None


def read_questions(path: Path, dataset: str) -> list[Problem]:
    rows = read_table(path, ["question", "answer or rubric or reference or model_answer"], ALIASES, COLUMNS)
    if any(row.cells.get("providers") for row in rows):
        raise BadInput(f"{path.name}: a `providers` column would not be obeyed. Remove it, and use --provider.")
    if unread := sorted({column for row in rows for column in row.cells} - COLUMNS):
        logger.warning("%s: the model will not see the columns %s.", path.name, ", ".join(unread))
    _refuse_gaps(path, rows)
    check_spellings(path.name, (row.cells.get("task", "") for row in rows), "task")
    return [_problem(row.cells, dataset, f"{path.name}, row {row.number}") for row in rows]


def _refuse_gaps(path: Path, rows: list[Row]) -> None:
    """A blank among filled cells was often a merged cell, or means "as above", and is not guessed at."""
    for column in ("task", "document", "document_id"):
        # A task may do without documents, so those are compared within a task.
        scopes = [None if column == "task" else row.cells.get("task") for row in rows]
        filled = {scope for scope, row in zip(scopes, rows, strict=True) if row.cells.get(column)}
        for scope, row in zip(scopes, rows, strict=True):
            if scope in filled and not row.cells.get(column):
                raise BadInput(
                    f"{path.name}, row {row.number}: rule schema: the {column} is empty, while other rows have one. "
                    "Fill it in on every row, or give such rows a task of their own."
                )


def _problem(cells: dict[str, str], dataset: str, origin: str) -> Problem:
    question, document = cells["question"], cells.get("document", "")
    choices: tuple[str, ...] = YES_NO
    label = yes_or_no(cells.get("answer", ""))
    options, open_ended = _options(cells, origin), open_fields(cells, origin)
    if open_ended and not (label or options):
        choices = ()
    elif open_ended.keys() - {"rubric", "rubric_weights"} or (open_ended and not options and label not in YES_NO):
        raise BadInput(f"{origin}: an open-ended task has no `answer`. Put a sample of good work under `model_answer`.")
    if options and (label not in YES_NO or sorted(map(str.casefold, options.values())) != ["no", "yes"]):
        choices, label = tuple(options), _letter(cells.get("answer", ""), options, origin)
        question = question and "\n".join([question, *(f"{letter}. {text}" for letter, text in options.items())])
    if (split := column_key(cells.get("split", ""))) not in _SPLITS:
        raise BadInput(f"{origin}: the split {cells['split']!r} is not train, heldout or empty.")
    task = cells.get("task") or dataset
    return Problem(
        id=f"{dataset}/{task}/{cells.get('id') or digest(question, document)[:12]}",
        task=task,
        instructions=question,
        documents=(Document(name="Document", text=document),) if document else (),
        choices=choices,
        label=label,
        document_id=cells.get("document_id") or None,
        split=_SPLITS[split],
        origin=origin,
        **open_ended,
    )


def _options(cells: dict[str, str], origin: str) -> dict[str, str]:
    options = {column[-1].upper(): cells[column] for column in _OPTION_COLUMNS if cells.get(column)}
    if texts := listed(cells, "choices", origin):
        if options:
            raise BadInput(f"{origin} has both a choices column and a column for an option. Keep one kind.")
        if len(texts) > len(ascii_uppercase):
            raise BadInput(f"{origin} has more than {len(ascii_uppercase)} choices.")
        options = dict(zip(ascii_uppercase, texts, strict=False))
    if len(options) == 1:
        raise BadInput(f"{origin} has one choice. Separate choices with |, or give each its own column.")
    return options


def _letter(answer: str, options: dict[str, str], origin: str) -> str | None:
    """An answer is an option's letter or its text."""
    meant = {
        letter
        for letter, text in options.items()
        if answer.strip("(). ").upper() == letter or answer.casefold() == text.casefold()
    }
    if len(meant) > 1:
        raise BadInput(f"{origin}: the answer {answer!r} could mean option {' or '.join(sorted(meant))}.")
    return meant.pop() if meant else answer or None
