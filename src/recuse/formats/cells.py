"""Numbers, truth values and lists as people type them in a table. A `ValueError` says what is wrong with a cell."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from jiter import from_json

BLANKS = frozenset(("", "-", "\u2013", "\u2014"))
NO_VALUES = BLANKS | {"na", "n/a", "nan", "none", "null"}
"""In lower case. They stand for no number or truth value, but any of them may be a name."""
NO_RESULT, CUT_SHORT = "#NO RESULT!", "#CUT SHORT!"
FAULTS = {
    **{
        error: f"holds the spreadsheet error {error}"
        for error in ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!")
    },
    NO_RESULT: "holds a formula with no stored result. Open the workbook in a spreadsheet and save it",
    CUT_SHORT: "fills Excel's 32,767 characters, so its text was probably cut. Use CSV or JSON Lines",
}
"""What stands in a cell whose value was lost."""

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_MEANT_AS_LIST = re.compile(r"\[\s*['\"{\u2018\u201c]")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def as_text(value: Any) -> str:
    """A value of JSON or of a workbook. pandas writes NaN for any that is missing."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else "" if math.isnan(value) else str(value)
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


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
        return float(re.sub(r"\s*%$", "e-2", plain.replace(",", ".")))
    except ValueError:
        raise ValueError(f"{cell!r:.40} is not a number") from None


def count(cell: str) -> float:
    """A length or a step, which is large enough to have been written with a thousands mark."""
    if grouped := _GROUPED_COUNT.fullmatch(cell):
        mark = "point" if grouped[1] == "." else "comma"
        raise ValueError(f"the {mark} in {cell!r} could mark thousands; write a whole number with no mark")
    if not 0 <= (value := number(cell)) < 2**53:
        raise ValueError(f"{cell:.40} is {'negative' if value < 0 else 'too large'}")
    return value


def flag(cell: str) -> bool:
    try:
        return _FLAGS[cell.lower()]
    except KeyError:
        raise ValueError(f"{cell!r:.40} is neither true nor false") from None


def optional_flag(cell: str) -> bool | None:
    return None if cell.lower() in NO_VALUES else flag(cell)


def items(cell: str) -> list[str]:
    """A JSON list, or items parted by | or by line breaks. A list of objects keeps each as JSON."""
    if cell.startswith("["):
        try:
            listed = [item for item in from_json(cell.encode(), catch_duplicate_keys=True) if item is not None]
            return _filled(json.dumps(item) if isinstance(item, dict) else str(item) for item in listed)
        except ValueError as error:
            if _MEANT_AS_LIST.match(cell):
                advice = 'write ["one", "two"], or one|two'
                raise ValueError(f"{cell!r:.40} is not a JSON list ({error}); {advice}") from None
    texts = _filled(cell.split("|") if "|" in cell else cell.splitlines())
    if any("\n" in text for text in texts):
        raise ValueError("both | and line breaks could part its items; use only one, or write a JSON list")
    return texts


def _filled(texts: Iterable[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]
