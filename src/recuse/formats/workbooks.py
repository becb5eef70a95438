"""The sheets of an xlsx workbook as rows of text, as a person sees them."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple

from recuse.errors import BadInput
from recuse.formats.cells import CUT_SHORT, NO_RESULT, as_text
from recuse.formats.office import DAMAGE, check_limits

MAX_CELLS = 5_000_000
MAX_ROWS = 2**20

_FULL_CELL = 32_767
_SCANNED_PART = re.compile(r"/worksheets/|^xl/styles\.xml")
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
_NO_RESULT = re.compile(rb"</f>\s*(?:</c>|<v\s*/>|<v></v>)")
_KEPT_FORMAT = re.compile(rb'numFmtId="(9|10)"|formatCode="([^"]*%|0+")')
_LITERAL = re.compile(r'"[^"]*"|\\.')

Grid = list[list[str]]


def read_sheets(path: Path, top_rows: int, is_wanted: Callable[[Grid], bool]) -> dict[str, Grid]:
    """The sheets that are wanted, going by their top rows."""
    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            check_limits(archive.infolist())
            parts = {name: archive.read(name) for name in archive.namelist() if _SCANNED_PART.search(name)}
            _check_cells(sum(xml.count(b"<c") + xml.count(b"<x:c") for xml in parts.values()))
            has_formats = bool(_KEPT_FORMAT.search(parts.get("xl/styles.xml", b"")))
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                rows = _rows(sheet, has_formats)
                if is_wanted(grid := list(islice(rows, top_rows))):
                    sheets[sheet.title] = grid = [*grid, *rows]
                    # openpyxl streams neither merged ranges nor which empty cells are formulas.
                    xml = parts.get(sheet._worksheet_path, b"")
                    _mark_formulas(grid, xml)
                    _fill_merged(grid, xml)
    except BadInput as error:
        raise BadInput(f"{path} cannot be read: {error}") from error
    except (*DAMAGE, LookupError, TypeError, OSError) as error:
        raise BadInput(
            f"{path} is not a readable xlsx workbook ({error}). Save it as xlsx, with no password."
        ) from error
    return sheets


def _check_cells(cells: int, rows: int = 0) -> None:
    if cells > MAX_CELLS or rows > MAX_ROWS:
        raise BadInput(
            f"it is over the limit of {MAX_CELLS:,} cells, formatted empty ones too, or {MAX_ROWS:,} rows. "
            "Save it as CSV UTF-8."
        )


def _rows(sheet: Any, has_formats: bool) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record a size smaller than the sheet's
    cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=not has_formats), 1):
        _check_cells(cells := cells + len(row), number)
        yield list(map(_formatted if has_formats else _plain, row))


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return CUT_SHORT if len(value) == _FULL_CELL else value.replace("_x000D_\n", "\n").replace("_x000D_", "\n")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else as_text(value)


def _formatted(cell: Any) -> str:
    """A number keeps all its digits, and of its format only a percent sign or leading zeros."""
    if cell.value is not None and cell.data_type == "n":
        if "%" in _LITERAL.sub("", pattern := cell.number_format):
            return f"{cell.value * 100:.15g}%"
        if not pattern.strip("0"):
            return as_text(cell.value).zfill(len(pattern))
    return _plain(cell.value)


def _mark_formulas(grid: Grid, xml: bytes) -> None:
    for formula in _NO_RESULT.finditer(xml):
        tag = xml[(start := xml.rfind(b"<c", 0, formula.start())) : xml.find(b">", start)]
        if b't="str"' not in tag and (place := re.search(rb' r="(\w+)"', tag)):
            row, column = coordinate_to_tuple(place[1].decode())
            grid[row - 1][column - 1] = NO_RESULT


def _fill_merged(grid: Grid, xml: bytes) -> None:
    """A cell merged down belongs to each row. A row with nothing of its own is only the height of the one above."""
    filled = 0
    for corner, last in _MERGE.findall(xml):
        first, column = coordinate_to_tuple(corner.decode())
        if first > len(grid) or len(grid[first - 1]) < column:
            continue
        for row in grid[first : int(last)]:
            _check_cells(filled := filled + max(1, column - len(row)))
            if any(row):
                row += [""] * (column - len(row))
                row[column - 1] = grid[first - 1][column - 1]
