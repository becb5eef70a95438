"""Votes from a file, a DataFrame or records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from recuse.errors import BadInput
from recuse.files import read_records
from recuse.formats.tables import column_key, iter_table
from recuse.ranking.columns import ALIASES, HEADINGS, REQUIRED, Cells, check_margins, to_votes
from recuse.ranking.votes import Votes
from recuse.records import Preference, Verdict


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame, known without importing pandas."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...

    def isna(self) -> Any: ...


VoteSource = str | PathLike[str] | Frame | Iterable[Preference | Verdict] | Votes


def read_votes(source: VoteSource) -> Votes:
    if isinstance(source, Votes):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source)
        return _from_records(read_records(path, Verdict)) if _holds_verdicts(path) else _from_table(path)
    if isinstance(source, Frame):
        columns = frame_columns(source, REQUIRED, HEADINGS)
        return check_margins("The DataFrame", to_votes("The DataFrame", range(1, len(columns["winner"]) + 1), columns))
    return _from_records(list(source))


def _holds_verdicts(path: Path) -> bool:
    if path.suffix.lower() != ".jsonl":
        return False
    first = next(iter_table(path, ()), None)
    return first is not None and {"problem_id", "judge_version", "outcome", "criteria"} <= first.cells.keys()


def _from_table(path: Path) -> Votes:
    rows: list[int] = []
    columns: dict[str, list[str]] = {}
    seen: set[str] = set()
    for number, cells in iter_table(path, REQUIRED, ALIASES, HEADINGS):
        if not cells.keys() <= seen:  # a line of JSON may bring a new column
            columns |= {heading: [""] * len(rows) for heading in cells.keys() - seen if heading in HEADINGS}
            seen |= cells.keys()
        rows.append(number)
        for heading, column in columns.items():
            column.append(cells.get(heading, ""))
    return check_margins(str(path), to_votes(str(path), rows, columns))


def frame_columns(frame: Any, required: Iterable[str], wanted: Iterable[str]) -> dict[str, Cells]:
    """A named index is a column too."""
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    columns: dict[str, Cells] = {}
    for heading, series in frame.items():
        name = column_key(str(heading))
        if (name := ALIASES.get(name, name)) in columns:
            raise BadInput(f"Two columns of the DataFrame stand for {name}. Drop one.")
        if name in ("model_a", "model_b", "model") and series.isna().any():
            raise BadInput(
                f"The DataFrame, row {series.isna().argmax() + 1}: {heading} is missing. "
                "If a model is called NA or None, read the file with keep_default_na=False."
            )
        if name in wanted:
            cells = zip(series.tolist(), series.isna().tolist(), strict=True)
            columns[name] = ["" if missing else str(cell).strip() for cell, missing in cells]
    if absent := [name for name in required if name not in columns]:
        raise BadInput(f"The DataFrame has no column {' or '.join(absent)}.")
    return columns


def _from_records(records: list[Preference | Verdict]) -> Votes:
    rows, votes = [], []
    for row, record in enumerate(records, 1):
        for vote in _record_votes(record):
            rows.append(row)
            votes.append(vote)
    headings = (*Preference.model_fields, "cause")
    columns = {h: ["" if (cell := vote.get(h)) is None else str(cell) for vote in votes] for h in headings}
    verdicts = tuple(record for record in records if isinstance(record, Verdict))
    return replace(to_votes("The votes", rows, columns), verdicts=verdicts if len(verdicts) == len(records) else ())


def _record_votes(record: Preference | Verdict) -> Iterator[dict[str, Any]]:
    """A verdict is a vote on the whole, and one on the axis of each criterion."""
    if isinstance(record, Preference):
        yield vars(record)
        return
    if not isinstance(record, Verdict):
        raise BadInput(f"A vote must be a Preference or a Verdict, not {type(record).__name__}. Or give a DataFrame.")
    vote = vars(record.vote())
    yield vote | {"cause": record.cause}
    for criterion in record.criteria if record.outcome != "failed" else ():
        winner = "tie" if criterion.score == 0 else "b" if criterion.score > 0 else "a"
        yield vote | {"axis": criterion.axis, "winner": winner, "margin": criterion.score, "flipped": False}
