"""CSV, TSV, JSON Lines and xlsx tables as people save them: rows of text, under known column names."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from jiter import from_json

from recuse.errors import BadInput
from recuse.formats.cells import FAULTS, as_text

MAX_BYTES = 500_000_000
MAX_STREAMED_BYTES = 20_000_000_000
MAX_TEXT_BYTES = 10_000_000
MAX_LINE_CHARACTERS = 20_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 10_000_000
MAX_TITLE_ROWS = 20
SEPARATORS = "\t,;|"

_LONGEST_HEADING = 200


class Row(NamedTuple):
    number: int
    """As a spreadsheet numbers it, or the line of a JSON Lines file."""
    cells: dict[str, str]


def column_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


class _Columns(NamedTuple):
    required: Sequence[str]
    aliases: Mapping[str, str]
    optional: Collection[str]

    def name(self, heading: str) -> str:
        return self.aliases.get(key := column_key(heading), key)

    def missing(self, names: Iterable[str]) -> list[str]:
        present = set(names)
        return [column for column in self.required if present.isdisjoint(column.split(" or "))]

    def is_read(self, name: str) -> bool:
        return name in self.optional or len(self.missing([name])) < len(self.required)

    def header(self, grid: Iterable[list[str]]) -> tuple[int, list[str]]:
        """The top row that comes nearest to a header, and the columns that it lacks."""
        nearest = 0, list(self.required)
        with suppress(csv.Error):  # as when the separator is another one
            for index, row in enumerate(islice(grid, MAX_TITLE_ROWS + 1)):
                missing = self.missing(self.name(cell) for cell in row[:MAX_COLUMNS] if len(cell) <= _LONGEST_HEADING)
                if not missing:
                    return index, []
                if len(missing) < len(nearest[1]):
                    nearest = index, missing
        return nearest

    def names(self, where: str, headings: Collection[str]) -> list[str]:
        if len(headings) > MAX_COLUMNS:
            raise BadInput(f"{where} has {len(headings):,} columns, over the limit of {MAX_COLUMNS:,}.")
        first_heading: dict[str, str] = {}
        names = []
        for heading in headings:
            names.append(column := self.name(heading))
            if column and column in first_heading:
                raise BadInput(f"{where}: {first_heading[column]!r} and {heading!r} both name the column {column}.")
            first_heading[column] = heading
        return names


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None, optional: Collection[str] = ()
) -> list[Row]:
    """Every row that is not empty. `aliases` maps other headings to the column that they stand for.

    A required column may be given as "this or that". A spreadsheet's error is refused there, and in an optional one.
    """
    _check_file(path, MAX_BYTES)
    rows, cells = [], 0
    for row in iter_table(path, required, aliases, optional):
        rows.append(row)
        if (cells := cells + len(row.cells)) > MAX_CELLS:
            raise BadInput(f"{path} is over the limit of {MAX_CELLS:,} cells. Split it, or drop columns.")
    return rows


def iter_table(
    path: Path,
    required: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    optional: Collection[str] = (),
    *,
    growing: bool = False,
) -> Iterator[Row]:
    """As `read_table`, holding one row at a time. A workbook is still read whole.

    The last line of a `growing` JSON Lines file may be half written, and is then left out.
    """
    _check_file(path, MAX_STREAMED_BYTES)
    columns, suffix = _Columns(required, aliases or {}, optional), path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return _json_rows(path, columns, growing)
    if suffix == ".xlsx":
        return _grid_rows(path, columns, iter(_sheet(path, columns)))
    if suffix in (".csv", ".tsv", ".txt"):
        return _grid_rows(path, columns, _separated(path, columns))
    raise BadInput(f"{path}: a table must be a .csv, .tsv, .jsonl or .xlsx file.")


def read_text(path: Path) -> str:
    _check_file(path, MAX_TEXT_BYTES)
    return "".join(_lines(path))


def _check_file(path: Path, limit: int) -> None:
    if not path.is_file():
        raise BadInput(f"{path} is not a file.")
    if (size := path.stat().st_size) > limit:
        raise BadInput(f"{path} holds {size:,} bytes, over the limit of {limit:,}. Split it.")


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8") as file:
            for line in iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise BadInput(f"{path} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters.")
                yield line.removeprefix("\ufeff")  # files that were joined have one each
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8. Save it as UTF-8, which Excel calls CSV UTF-8.") from error


def _grid_rows(path: Path, columns: _Columns, grid: Iterator[list[str]]) -> Iterator[Row]:
    top = list(islice(grid, MAX_TITLE_ROWS + 1))
    index, missing = columns.header(top)
    if missing:
        nearest = f" Row {index + 1} lacks {', '.join(missing)}." if len(missing) < len(columns.required) else ""
        required = ", ".join(columns.required)
        raise BadInput(f"{path}: none of the first {MAX_TITLE_ROWS} rows names the columns {required}.{nearest}")
    header = list(map(str.strip, top[index]))
    while not column_key(header[-1]):
        header.pop()
    names, width, faults = columns.names(f"{path}, row {index + 1}", header), len(header), set(FAULTS)
    for number, raw in enumerate(chain(top[index + 1 :], grid), index + 2):
        values = list(map(str.strip, raw))
        if not any(values):
            continue
        if len(values) != width:
            if any(values[width:]):
                raise BadInput(f"{path}, row {number} has more cells than the header. Is a separator unquoted?")
            values = (values + [""] * width)[:width]
        if values == header:
            continue
        cells = dict(zip(names, values))  # noqa: B905
        cells.pop("", None)
        if not faults.isdisjoint(values):
            for column, cell in cells.items():
                if cell in faults and columns.is_read(column):
                    raise BadInput(f"{path}, row {number}: {column} {FAULTS[cell]}.")
        yield Row(number, cells)


def _separated(path: Path, columns: _Columns) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    reader: Callable[..., Any] = partial(csv.reader, skipinitialspace=True)
    lacking = {}
    for separator in SEPARATORS:
        lacking[separator] = len(columns.header(reader(_lines(path), delimiter=separator))[1])
        if not lacking[separator]:
            break
    separator, number = min(lacking, key=lacking.__getitem__), 0
    try:
        for values in reader(_lines(path), delimiter=separator, strict=not lacking[separator]):
            number += 1
            yield values
    except csv.Error as error:
        fault = "a cell is too long, or " * ("limit" in str(error)) + "a quotation mark is out of place"
        raise BadInput(f"{path}, row {number + 1}: {fault} ({error}).") from error


def _sheet(path: Path, columns: _Columns) -> list[list[str]]:
    from recuse.formats.workbooks import read_sheets

    tops = []

    def is_table(top: list[list[str]]) -> bool:
        tops.append(top)
        return not columns.header(top)[1]

    tables = read_sheets(path, MAX_TITLE_ROWS + 1, is_table)
    if len(tables) > 1:
        raise BadInput(f"{path}: the sheets {', '.join(tables)} each hold a table. Keep one in a file.")
    return min(tables.values() or tops, key=lambda grid: len(columns.header(grid)[1]), default=[])


def _json_rows(path: Path, columns: _Columns, growing: bool) -> Iterator[Row]:
    keys: tuple[str, ...] | None = None
    for number, line in enumerate(_lines(path), 1):
        if not line or line.isspace():
            continue
        try:
            record, fault = from_json(line.encode(), catch_duplicate_keys=True), ""
        except ValueError as error:
            if growing and keys and not line.endswith("\n"):
                return
            record, fault = None, f" ({str(error).partition(' at line ')[0]})"
        if not isinstance(record, dict):
            advice = " Write each object on a line of its own, with no list around them." * line.startswith("[")
            raise BadInput(f"{path}, row {number} is not one JSON object on one line{fault}.{advice}")
        if tuple(record) != keys:
            keys, names = tuple(record), columns.names(f"{path}, row {number}", record)
            if missing := columns.missing(names):
                raise BadInput(f"{path}, row {number} has no {' or '.join(missing)}.")
        yield Row(number, dict(zip(names, map(as_text, record.values()))))  # noqa: B905
