"""Labels and completions as other trainers and spreadsheets write them."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from recuse.diagnostics.answers import parse_answer, with_thinking_opened
from recuse.errors import BadInput
from recuse.records import YES_NO

_BOOLEANS = {"yes": "Yes", "true": "Yes", "no": "No", "false": "No"}
_MESSAGES = re.compile(r"""\[?\s*\{\s*(["'])""")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")


def completion_text(cell: str) -> str:
    """A list of chat messages stands for its last. pandas writes one into a CSV file in Python's syntax."""
    if syntax := _MESSAGES.match(cell):
        with suppress(ValueError, LookupError, TypeError, RecursionError, SyntaxError, MemoryError):
            messages = json.loads(cell) if syntax[1] == '"' else ast.literal_eval(cell)
            if "role" in (last := messages[-1] if isinstance(messages, list) else messages):
                cell = _content_text(last["content"])
    return with_thinking_opened(cell)


def _content_text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if "text" in part)
    return "" if content is None else str(content)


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
