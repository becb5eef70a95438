"""Numbers and truth values as people type them in a table. A `ValueError` says what is wrong with a cell."""

import math
import re

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def number(cell: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        value = _typed_number(cell)
    if not math.isfinite(value):
        raise ValueError(f"{cell!r:.40} is not a finite number")
    return value


def _typed_number(cell: str) -> float:
    plain = cell.replace("\u2212", "-")
    if _GROUPED.fullmatch(plain):
        raise ValueError(f"the comma in {cell!r} could mark thousands or decimals; write it with a point or no mark")
    try:
        return float(plain.replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell!r:.40} is not a number") from None


def flag(cell: str) -> bool:
    try:
        return _FLAGS[cell.lower()]
    except KeyError:
        raise ValueError(f"{cell!r:.40} is neither true nor false") from None
