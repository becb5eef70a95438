"""The columns of a table that describe an open-ended task."""

import json
import re
from typing import Any

from recuse.errors import BadInput
from recuse.formats.cells import BLANKS, items, number

OPEN_COLUMNS = ("rubric", "rubric_weights", "sections", "reference", "model_answer")
_BULLET = re.compile(r"^(?:[-*\u2022]|\(?\d{1,3}[.)])\s+")


def listed(cells: dict[str, str], column: str, origin: str) -> list[str]:
    if (cell := cells.get(column, "")) in BLANKS or cell.lower() == "n/a":
        return []
    try:
        return items(cell)
    except ValueError as error:
        raise BadInput(f"{origin}: {column}: {error}.") from None


def open_fields(cells: dict[str, str], origin: str) -> dict[str, Any]:
    """The fields of a `Problem` that the row fills."""
    lists = {name: [_BULLET.sub("", item) for item in listed(cells, name, origin)] for name in OPEN_COLUMNS[:-1]}
    try:
        points = [_point(item) for item in lists["rubric"]]
        given = lists["rubric_weights"] or [weight for _, weight in points if weight]
        weights = tuple(map(number, given))
    except ValueError as error:
        raise BadInput(f"{origin}: the rubric or its weights: {error}.") from None
    if weights and (len(weights) != len(points) or min(weights) <= 0):
        raise BadInput(
            f"{origin}: the rubric has {len(points)} criteria, and needs a weight above zero for each, parted by |, "
            "or for none. Word a fault as what good work avoids."
        )
    fields = {
        **{name: tuple(lists[name]) for name in ("sections", "reference")},
        "rubric": tuple(text for text, _ in points),
        "rubric_weights": weights,
        "model_answer": cells.get("model_answer"),
    }
    return {name: value for name, value in fields.items() if value}


def _point(item: str) -> tuple[str, str]:
    """A criterion and its weight, which is empty unless the item is an object that has one."""
    if not item.startswith('{"'):
        return item, ""
    fields = json.loads(item)
    if not isinstance(fields.get("criterion"), str):
        raise ValueError("an object needs the key `criterion`, and may have `weight`")
    return fields["criterion"], str(fields.get("weight", ""))
