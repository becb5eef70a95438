"""CSV, TSV, JSON Lines and xlsx tables as people save them: rows of text, under known column names."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from recuse.errors import BadInput

MAX_BYTES = 500_000_000
MAX_TITLE_ROWS = 20
SEPARATORS = "\t,;|"

Grid = list[list[str]]


class Row(NamedTuple):
    number: int
    """As a spreadsheet numbers it, or the line of a JSON Lines file."""
    cells: dict[str, str]


def column_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """Every row that is not empty. `aliases` maps other headings to the column that they stand for."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file.")
    _check_size(path, path.stat().st_size)

    def name(heading: str) -> str:
        return (aliases or {}).get(column_key(heading), column_key(heading))

    def find_header(grid: Iterable[list[str]]) -> int | None:
        top = enumerate(islice(grid, MAX_TITLE_ROWS + 1))
        return next((index for index, row in top if set(required) <= set(map(name, row))), None)

    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return _json_rows(path, required, name)
    if suffix == ".xlsx":
        grid = _sheet(path, find_header)
    elif suffix in (".csv", ".tsv", ".txt"):
        grid = _separated(path, find_header)
    else:
        raise BadInput(f"{path}: a table must be a .csv, .tsv, .jsonl or .xlsx file.")
    header = find_header(grid)
    if header is None:
        raise BadInput(f"{path}: none of the first {MAX_TITLE_ROWS} rows names the columns {', '.join(required)}.")
    return list(_grid_rows(path, grid, header, name))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{path} holds {size:,} bytes, over the limit of {MAX_BYTES:,}. Split it.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 (byte {error.start}). Save it as CSV UTF-8, or as xlsx.") from error


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def _names(where: str, headings: Iterable[str], name: Callable[[str], str]) -> list[str]:
    first_heading: dict[str, str] = {}
    names = []
    for heading in headings:
        names.append(column := name(heading))
        if column and column in first_heading:
            raise BadInput(f"{where}: {first_heading[column]!r} and {heading!r} both name the column {column}.")
        first_heading[column] = heading
    return names


def _grid_rows(path: Path, grid: Grid, header: int, name: Callable[[str], str]) -> Iterator[Row]:
    names = _names(f"{path}, row {header + 1}", grid[header], name)
    width = max(index for index, column in enumerate(names) if column) + 1
    for number, values in enumerate(grid[header + 1 :], header + 2):
        values = [value.strip() for value in values]
        if any(values[width:]):
            raise BadInput(f"{path}, row {number} has more cells than the header. Is a separator unquoted?")
        padded = (values + [""] * len(names))[: len(names)]
        if any(values) and padded != [heading.strip() for heading in grid[header]]:
            yield Row(number, {column: value for column, value in zip(names, padded, strict=True) if column})


def _separated(path: Path, find_header: Callable[[Iterable[list[str]]], int | None]) -> Grid:
    text = read_text(path)
    csv.field_size_limit(MAX_BYTES)
    for separator in SEPARATORS:
        options: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        if find_header(csv.reader(io.StringIO(text), **options)) is None:
            continue
        grid: Grid = []
        try:
            grid.extend(csv.reader(io.StringIO(text), strict=True, **options))
        except csv.Error as error:
            raise BadInput(f"{path}, row {len(grid) + 1}: a quotation mark is out of place ({error}).") from error
        return grid
    return []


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


def _json_rows(path: Path, required: Sequence[str], name: Callable[[str], str]) -> list[Row]:
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where, record = f"{path}, row {number}", None
        with suppress(ValueError, RecursionError):
            parsed = json.loads(line)
            json.dumps(parsed, ensure_ascii=False).encode()  # refuses half of a surrogate pair
            record = parsed
        if not isinstance(record, dict):
            raise BadInput(f"{where} is not one JSON object on one line.")
        cells = dict(zip(_names(where, record, name), map(_cell, record.values()), strict=True))
        if missing := [column for column in required if column not in cells]:
            raise BadInput(f"{where} has no {' or '.join(missing)}.")
        rows.append(Row(number, cells))
    return rows
