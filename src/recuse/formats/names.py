"""Names and ids that one table, or two, may spell in more than one way."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from recuse.errors import BadInput

_INVISIBLE = re.compile("[\0\u00ad\u200b-\u200f\u2060\ufeff]")
_NUMBER = re.compile(r"\d+(\.\d+)?(e\+?\d{1,2})?")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).casefold().split())


def loosely(name: str) -> str:
    """The same whatever the case and punctuation, and after a spreadsheet has taken 001 or 1E5 for a number."""
    if _NUMBER.fullmatch(name := _folded(name)):
        return f"{Decimal(name).normalize():f}"
    return re.sub(r"[\W_]+", " ", name).strip()


def check_spellings(source: str, names: Iterable[str], kind: str) -> None:
    spelling: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if (first := spelling.setdefault(_folded(name), name)) != name:
            raise BadInput(f"{source}: {first!a} and {name!a} may be one {kind}. Spell them alike, or further apart.")
