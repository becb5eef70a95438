"""A reply's shape: as a schema that every provider accepts, and checked here whatever the provider promised."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from recuse.providers.messages import Json

M = TypeVar("M", bound=BaseModel)
_KEPT = ("type", "enum", "description")
_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_whole = cache(lambda shape: shape.model_json_schema())


def schema_of(shape: type[BaseModel], enums: Mapping[str, Sequence[str]] | None = None) -> Json:
    """Without references or bounds, which some providers refuse, and with every property required.

    `enums` gives the values of the properties of those names, at any depth.
    """
    whole = _whole(shape)

    def plain(node: Json) -> Json:
        if "$ref" in node:
            node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node
        kept = {key: node[key] for key in _KEPT if key in node}
        if "const" in node:
            kept["enum"] = [node["const"]]
        if "anyOf" in node:
            kept["anyOf"] = list(map(plain, node["anyOf"]))
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            kept["properties"] = {name: plain(child) for name, child in node["properties"].items()}
            for name in node["properties"].keys() & (enums or {}).keys():
                kept["properties"][name]["enum"] = list((enums or {})[name])
            kept |= {"required": list(node["properties"]), "additionalProperties": False}
        return kept

    return plain(whole)


def parse(text: str, shape: type[M]) -> M:
    """The whole reply must be one object. One that merely holds an object may be quoting it, and raises ValueError."""
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if block := _CODE_BLOCK.fullmatch(text):
        text = block[1]
    try:
        json.loads(text, object_pairs_hook=_refuse_repeats)
        return shape.model_validate_json(text, strict=True)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError("it is not one JSON object and nothing else") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'the object'}: {first['msg']}") from error


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it gives a key twice")
