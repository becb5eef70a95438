"""Two files of completions on the same held-out rows, paired and graded."""

from collections import defaultdict
from pathlib import Path

from recuse.diagnostics.audit import Graded
from recuse.diagnostics.foreign import Choices, completion_text, plain_label
from recuse.errors import BadInput
from recuse.formats.cells import optional_flag
from recuse.formats.names import check_spellings, loosely
from recuse.formats.tables import Row, read_table

COLUMNS = ("id", "task", "label", "completion")

Key = tuple[str, str]


def _rows(path: Path) -> dict[Key, Row]:
    rows: dict[Key, Row] = {}
    for row in read_table(path, COLUMNS):
        if empty := [column for column in ("id", "task", "label") if not row.cells[column]]:
            raise BadInput(f"{path}, row {row.number} has no {empty[0]}.")
        key = row.cells["task"], row.cells["id"]
        if rows.setdefault(key, row) is not row:
            raise BadInput(f"{path}: rows {rows[key].number} and {row.number} both have the id {key[1]} of {key[0]}.")
    if not rows:
        raise BadInput(f"{path} has no rows.")
    check_spellings(str(path), (task for task, _ in rows), "task")
    return rows


def _grade(path: Path, row: Row, choices: Choices) -> Graded:
    cells = row.cells
    try:
        truncated = optional_flag(cells.get("truncated", ""))
    except ValueError as error:
        raise BadInput(f"{path}, row {row.number}, column truncated: {error}.") from None
    text = completion_text(cells["completion"])
    return Graded(cells["task"], plain_label(cells["label"]), choices.answer(text), truncated, text)


def read_pair(before: Path, after: Path) -> tuple[list[Graded], list[Graded]]:
    old, new = _rows(before), _rows(after)
    for path, rows, other, others in ((before, old, after, new), (after, new, before, old)):
        if missing := [key for key in rows if key not in others]:
            where = f"row {rows[missing[0]].number} (id {missing[0][1]} of {missing[0][0]})"
            sought = [*map(loosely, missing[0])]
            alike = next((key for key in others if key not in rows and [*map(loosely, key)] == sought), None)
            hint = f" It has id {alike[1]} of {alike[0]}; spell them alike." if alike else ""
            raise BadInput(f"{other} lacks {len(missing):,} of the rows of {path}, the first being {where}.{hint}")
    labels = defaultdict(set)
    for (task, id_), row in old.items():
        labels[task].add(row.cells["label"])
        if plain_label(row.cells["label"]) != plain_label(new[task, id_].cells["label"]):
            raise BadInput(
                f"{before}, row {row.number} and {after}, row {new[task, id_].number} differ in their label."
            )
    choices = {task: Choices(found, f"{task} in {before}") for task, found in labels.items()}
    return (
        [_grade(before, old[key], choices[key[0]]) for key in old],
        [_grade(after, new[key], choices[key[0]]) for key in old],
    )
