"""Labels and completions as other trainers and spreadsheets write them."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from string import ascii_uppercase

from recuse.diagnostics.answers import parse_answer, with_thinking_opened
from recuse.errors import BadInput
from recuse.records import YES_NO

_BOOLEANS = {"yes": "Yes", "true": "Yes", "no": "No", "false": "No"}
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")


def completion_text(cell: str) -> str:
    """A list of chat messages stands for its last."""
    if cell.startswith("[{"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            cell = str(json.loads(cell)[-1]["content"])
    return with_thinking_opened(cell)


def plain_label(label: object) -> str:
    """Spreadsheets and YAML turn Yes and No into booleans, and the answer parser drops underscores as emphasis."""
    word = str(label).casefold().replace("_", "").strip("()[] ").rstrip(".")
    return _BOOLEANS.get(word, word.upper() if len(word) == 1 else word)


class Choices:
    """The answers that a task allows, going by its labels."""

    def __init__(self, labels: Collection[object], where: str) -> None:
        plain = set(map(plain_label, labels))
        if plain in ({"0", "1"}, {"Y", "N"}):
            raise BadInput(f"The labels of {where} are {' and '.join(sorted(plain))}. Write them as Yes and No.")
        self._are_numbers = all(map(_NUMBER.fullmatch, plain))
        self._choices = tuple(sorted(plain))
        if plain <= set(YES_NO):
            as_booleans = any(str(label).casefold() in ("true", "false") for label in labels)
            self._choices = YES_NO + ("True", "False") * as_booleans
        elif plain <= set(ascii_uppercase):
            self._choices = tuple(ascii_uppercase)

    def answer(self, text: str) -> str | None:
        """Where the labels are numbers, any number is an answer."""
        found = parse_answer(text, sorted(set(_NUMBER.findall(text))) or ["0"] if self._are_numbers else self._choices)
        return found and plain_label(found)
