"""The table of labs. A lab or a judge that is misread here would go unrecused, so anything unclear is refused."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from recuse.errors import BadInput
from recuse.formats.cells import NO_VALUES, items
from recuse.formats.names import loosely
from recuse.formats.tables import read_table
from recuse.ranking.reading import Frame, frame_columns
from recuse.ranking.votes import Labs, Votes, used

LabSource = str | PathLike[str] | Frame | Mapping[str, str | Iterable[str]]

_COLUMNS = ("model", "lab")
_NO_LAB = NO_VALUES | {"unknown", "tbd"}
_ONE_OR_TWO = re.compile(r"[,/+]| & | and ")


def read_labs(source: LabSource, votes: Votes) -> tuple[Labs, Votes]:
    """The labs of the votes' models and raters, and the votes with a note of the raters who are taken as people."""
    listed: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for model, cell in _rows(source):
        if not model:
            raise BadInput(f"The table of labs has a row with the lab {cell!r:.60} and no model.")
        listed[model.casefold()] |= {spellings.setdefault(_bare(lab), lab) for lab in _labs(model, cell)}
    raters = used(votes.rater, votes.names.raters)
    if raters == [""]:
        raise BadInput("The votes name no rater, so no judge's lab is known. Call the raters' column `rater`.")
    if people := [rater for rater in raters if rater.casefold() not in listed]:
        alike = {_bare(name): name for name in listed}
        if doubtful := next((rater for rater in people if _bare(rater) in alike), None):
            raise BadInput(
                f"The rater {doubtful!r} may be {alike[_bare(doubtful)]!r} in the table of labs. "
                "Spell them alike, or further apart."
            )
        names = ", ".join(map(repr, people[:10])) + f" and {len(people) - 10:,} more" * (len(people) > 10)
        votes = votes.noting(f"Raters that the table of labs omits are taken as people: {names}.")
    named = [*votes.names.models, *votes.names.raters]
    return {name: sorted(listed[name.casefold()]) for name in named if name.casefold() in listed}, votes


def _rows(source: LabSource) -> Iterable[tuple[str, str]]:
    if isinstance(source, str | PathLike):
        if not (rows := read_table(Path(source), _COLUMNS)):
            raise BadInput(f"{source} has no rows.")
        return [(row.cells["model"], row.cells["lab"]) for row in rows]
    if isinstance(source, Frame):
        columns = frame_columns(source, _COLUMNS, _COLUMNS)
        return zip(columns["model"], columns["lab"], strict=True)
    return [(model, labs if isinstance(labs, str) else ";".join(labs or ())) for model, labs in source.items()]


def _labs(model: str, cell: str) -> list[str]:
    try:
        labs = [lab for item in items(cell.casefold()) for lab in map(str.strip, item.split(";")) if lab]
    except ValueError as error:
        raise BadInput(f"The table of labs, at {model}: {error}.") from error
    if not labs or any(_bare(lab) in _NO_LAB for lab in labs):
        raise BadInput(f"The table of labs gives {model} no lab. Name it, or remove the row if it is a person's.")
    if any(map(_ONE_OR_TWO.search, labs)):
        raise BadInput(
            f"The table of labs, at {model}: {cell!r:.60} could be one lab or two. "
            "Put a semicolon between labs, or shorten the name."
        )
    return labs


def _bare(name: str) -> str:
    return loosely(name).replace(" ", "")
