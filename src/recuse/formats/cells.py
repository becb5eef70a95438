"""Numbers, truth values and lists as people type them in a table. A `ValueError` says what is wrong with a cell."""

import json
import math
import re
from collections.abc import Iterable

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_MEANT_AS_LIST = re.compile(r"\[\s*['\"{\u2018\u201c]")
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


def items(cell: str) -> list[str]:
    """A JSON list, or items parted by | or by line breaks. A list of objects keeps each as JSON."""
    if cell.startswith("["):
        try:
            listed = [item for item in json.loads(cell) if item is not None]
            return _filled(json.dumps(item) if isinstance(item, dict) else str(item) for item in listed)
        except (ValueError, RecursionError):
            if _MEANT_AS_LIST.match(cell):
                raise ValueError(f'{cell!r:.40} is not a JSON list; write ["one", "two"], or one|two') from None
    texts = _filled(cell.split("|") if "|" in cell else cell.splitlines())
    if any("\n" in text for text in texts):
        raise ValueError("both | and line breaks could part its items; use only one, or write a JSON list")
    return texts


def _filled(texts: Iterable[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]
