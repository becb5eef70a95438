"""CSV, TSV, JSON Lines and xlsx tables as people save them: rows of text, under known column names."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from recuse.errors import BadInput

MAX_BYTES = 500_000_000
MAX_STREAMED_BYTES = 20_000_000_000
MAX_TITLE_ROWS = 20
SEPARATORS = "\t,;|"

Grid = list[list[str]]


class Row(NamedTuple):
    number: int
    """As a spreadsheet numbers it, or the line of a JSON Lines file."""
    cells: dict[str, str]


def column_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def _missing(required: Sequence[str], names: Iterable[str]) -> list[str]:
    """A required column may be given as "this or that"."""
    present = set(names)
    return [column for column in required if present.isdisjoint(column.split(" or "))]


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """Every row that is not empty. `aliases` maps other headings to the column that they stand for."""
    if path.is_file():
        _check_size(path, path.stat().st_size)
    return list(iter_table(path, required, aliases))


def iter_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None, *, growing: bool = False
) -> Iterator[Row]:
    """As `read_table`, holding one row at a time. A workbook is still read whole.

    The last line of a `growing` JSON Lines file may be half written, and is then left out.
    """
    if not path.is_file():
        raise BadInput(f"{path} is not a file.")
    _check_size(path, path.stat().st_size, MAX_STREAMED_BYTES)

    def name(heading: str) -> str:
        return (aliases or {}).get(column_key(heading), column_key(heading))

    def find_header(grid: Iterable[list[str]]) -> int | None:
        top = enumerate(islice(grid, MAX_TITLE_ROWS + 1))
        return next((index for index, row in top if not _missing(required, map(name, row))), None)

    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return _json_rows(path, required, name, growing)
    if suffix == ".xlsx":
        grid = iter(_sheet(path, find_header))
    elif suffix in (".csv", ".tsv", ".txt"):
        grid = _separated(path, find_header)
    else:
        raise BadInput(f"{path}: a table must be a .csv, .tsv, .jsonl or .xlsx file.")
    top = list(islice(grid, MAX_TITLE_ROWS + 1))
    header = find_header(top)
    if header is None:
        raise BadInput(f"{path}: none of the first {MAX_TITLE_ROWS} rows names the columns {', '.join(required)}.")
    return _grid_rows(path, top[header], header + 1, chain(top[header + 1 :], grid), name)


def _check_size(path: Path, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise BadInput(f"{path} holds {size:,} bytes, over the limit of {limit:,}. Split it.")


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8. Save it as CSV UTF-8, or as xlsx.") from error


def read_text(path: Path) -> str:
    return "".join(_lines(path))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _names(where: str, headings: Iterable[str], name: Callable[[str], str]) -> list[str]:
    first_heading: dict[str, str] = {}
    names = []
    for heading in headings:
        names.append(column := name(heading))
        if column and column in first_heading:
            raise BadInput(f"{where}: {first_heading[column]!r} and {heading!r} both name the column {column}.")
        first_heading[column] = heading
    return names


def _grid_rows(
    path: Path, headings: list[str], header_row: int, body: Iterable[list[str]], name: Callable[[str], str]
) -> Iterator[Row]:
    names = _names(f"{path}, row {header_row}", headings, name)
    width = max(index for index, column in enumerate(names) if column) + 1
    names, header = names[:width], [heading.strip() for heading in headings[:width]]
    for number, raw in enumerate(body, header_row + 1):
        values = list(map(str.strip, raw))
        if len(values) != width:
            if any(values[width:]):
                raise BadInput(f"{path}, row {number} has more cells than the header. Is a separator unquoted?")
            values = (values + [""] * width)[:width]
        if any(values) and values != header:
            cells = dict(zip(names, values, strict=True))
            cells.pop("", None)
            yield Row(number, cells)


def _separated(path: Path, find_header: Callable[[Iterable[list[str]]], int | None]) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_BYTES)
    for separator in SEPARATORS:
        options: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        if find_header(csv.reader(_lines(path), **options)) is None:
            continue
        number = 0
        try:
            for number, values in enumerate(csv.reader(_lines(path), strict=True, **options), 1):  # noqa: B007
                yield values
        except csv.Error as error:
            raise BadInput(f"{path}, row {number + 1}: a quotation mark is out of place ({error}).") from error
        return


def _sheet(path: Path, find_header: Callable[[Iterable[list[str]]], int | None]) -> Grid:
    from openpyxl import load_workbook

    tables = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a size smaller than the sheet's
                grid = [[_cell(value) for value in row] for row in sheet.values]
                if find_header(grid) is not None:
                    tables[sheet.title] = grid
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise BadInput(f"{path} is not a readable xlsx workbook: {error}") from error
    if len(tables) > 1:
        raise BadInput(f"{path}: the sheets {', '.join(tables)} each hold a table. Keep one in a file.")
    return next(iter(tables.values()), [])


def _json_rows(path: Path, required: Sequence[str], name: Callable[[str], str], growing: bool) -> Iterator[Row]:
    keys: tuple[str, ...] | None = None
    for number, line in enumerate(_lines(path), 1):
        if line.isspace():
            continue
        try:
            record = from_json(line)
        except ValueError:
            if growing and keys and not line.endswith("\n"):
                return
            record = None
        if not isinstance(record, dict):
            raise BadInput(f"{path}, row {number} is not one JSON object on one line.")
        if tuple(record) != keys:
            keys, names = tuple(record), _names(f"{path}, row {number}", record, name)
            if missing := _missing(required, names):
                raise BadInput(f"{path}, row {number} has no {' or '.join(missing)}.")
        yield Row(number, dict(zip(names, map(_cell, record.values()), strict=True)))
