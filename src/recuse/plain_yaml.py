"""YAML that people write: mappings, lists and scalars, without repeated keys, aliases, tags or deep nesting.

Keys are text, and so are `no`, `010`, `1:30` and dates, which YAML 1.1 takes for false, 8, 90 and a date.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml.reader import ReaderError

from recuse.errors import BadInput

MAX_BYTES = 1_000_000
MAX_NESTING = 20
_TYPED = re.compile(
    r"(?P<null>~|null|Null|NULL|)"
    r"|(?P<bool>(?i:true|false))"
    r"|(?P<int>[-+]?(?:0|[1-9][\d_]*))"
    r"|(?P<float>[-+]?(?:\d[\d_]*\.\d*|\.\d+)(?:[eE][-+]\d+)?)"
    r"|(?P<limit>[-+]?\.(?i:inf|nan))",
    re.ASCII,
)
_READERS: dict[str | None, Callable[[str], object]] = {
    "null": lambda _: None,
    "bool": lambda text: text.lower() == "true",
    "int": lambda text: int(text.replace("_", "")),
    "float": lambda text: float(text.replace("_", "")),
    "limit": lambda text: float(text.replace(".", "")),
}
_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)


def parse_yaml(text: str | bytes, where: str) -> Any:
    """Values are built straight from libyaml's events. Its own composer has no limit on depth, and Python's is slow."""
    if len(text) > MAX_BYTES:
        raise BadInput(f"{where} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        return _document(yaml.CSafeLoader(text).get_event)
    except ReaderError as error:
        raise BadInput(f"{where} is not UTF-8 text (at position {error.position}). Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError) as error:
        fault = re.sub(r'in "<\w+ string>", ', "at ", str(error))
        raise BadInput(f"{where} is not valid YAML: {fault}") from error


def _refusal(event: Any, fault: str) -> yaml.YAMLError:
    return yaml.YAMLError(f"line {event.start_mark.line + 1}: {fault}")


def _document(next_event: Callable[[], Any]) -> Any:
    next_event()  # the stream's start
    if isinstance(next_event(), yaml.StreamEndEvent):
        return None
    value = _value(next_event(), next_event, 0)
    next_event()  # the document's end
    if not isinstance(event := next_event(), yaml.StreamEndEvent):
        raise _refusal(event, "a second document starts")
    return value


def _value(event: Any, next_event: Callable[[], Any], depth: int, *, is_key: bool = False) -> Any:
    kind = type(event)
    if kind is yaml.AliasEvent or event.tag:
        raise _refusal(event, "aliases and tags are not supported")
    if depth >= MAX_NESTING:
        raise _refusal(event, f"nested more than {MAX_NESTING} deep")
    if kind is yaml.ScalarEvent:
        typed = not (is_key or event.style) and _TYPED.fullmatch(event.value)
        return _READERS[typed.lastgroup](event.value) if typed else event.value
    if is_key:
        raise _refusal(event, "a key must be text")
    if kind is yaml.SequenceStartEvent:
        items = []
        while not isinstance(event := next_event(), _ENDS):
            items.append(_value(event, next_event, depth + 1))
        return items
    mapping = {}
    while not isinstance(event := next_event(), _ENDS):
        if (key := _value(event, next_event, depth + 1, is_key=True)) in mapping:
            raise _refusal(event, f"the key {key} is given twice")
        mapping[key] = _value(next_event(), next_event, depth + 1)
    return mapping
