"""Reads a profile and its overrides into settings."""

import difflib
import re
from collections.abc import Collection, Iterable
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import yaml
from pydantic import BaseModel, ValidationError
from yaml.reader import ReaderError

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import write_text

DEFAULT = "default"
MAX_YAML_BYTES = 1_000_000
MAX_YAML_NESTING = 20
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"(?i:true|false)",
    "int": r"[-+]?(0|[1-9][\d_]*)",
    "float": r"[-+]?((\d[\d_]*\.\d*|\.\d+)([eE][-+]\d+)?|\.(?i:inf|nan))",
}
_ADVICE = {"string_type": "; put it in quotes", "list_type": "; write it in [brackets]"}

M = TypeVar("M", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, aliases, tags and deep nesting.

    Keys are text, and so are `no`, `010`, `1:30` and dates, which YAML 1.1 takes for false, 8, 90 and a date.
    """

    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        None: [(_TAG + kind, re.compile(rf"({pattern})\Z", re.ASCII)) for kind, pattern in _SCALARS.items()]
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent) or cast(Any, self).peek_event().tag:
            raise yaml.YAMLError(f"line {self.line + 1}: aliases and tags are not supported")
        if self.depth >= MAX_YAML_NESTING:
            raise yaml.YAMLError(f"line {self.line + 1}: nested more than {MAX_YAML_NESTING} deep")
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: the key {key.value} is given twice")
            seen.add(str(key.value))
            key.tag = _TAG + "str"
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, where: str) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise BadInput(f"{where} is over the limit of {MAX_YAML_BYTES:,} bytes.")
    try:
        return yaml.load(text, _Loader)
    except ReaderError as error:
        raise BadInput(f"{where} is not UTF-8 text (at position {error.position}). Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError) as error:
        fault = re.sub(r'in "<\w+ string>", ', "at ", str(error))
        raise BadInput(f"{where} is not valid YAML: {fault}") from error


def read_mapping(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = _parse(file.read(MAX_YAML_BYTES + 1), str(path))
    if not isinstance(content, dict | None):
        raise BadInput(f"{path} must hold keys and values.")
    return content or {}


def read_yaml(path: Path, kind: type[M]) -> M:
    try:
        return kind.model_validate(read_mapping(path))
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors()[0])}") from error


def merge(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key. Anything else is replaced."""
    merged = dict(base)
    for key, value in override.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_mappings else value
    return merged


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`train.steps=20` becomes `{"train": {"steps": 20}}`. A key with a dot in it goes in a YAML value."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not (equals and path.strip() and text.strip()):
            raise BadInput(f"--set {assignment!r} is not of the form KEY=VALUE.")
        value = _parse(text, f"The value of {path}")
        for key in reversed(path.strip().split(".")):
            value = {key: value}
        overrides = merge(overrides, value)
    return overrides


def load_settings(configs: Path, profile: str = DEFAULT, overrides: dict[str, Any] | None = None) -> Settings:
    profiles = {path.stem: path for path in sorted(configs.glob("*.yaml"))}
    chain: dict[str, dict[str, Any]] = {}
    name = profile
    while DEFAULT not in chain:
        if name not in profiles:
            raise BadInput(f"There is no profile {name!r} in {configs}. It has: {', '.join(profiles)}.")
        if name in chain:
            raise BadInput(f"extends: the profile {name!r} extends itself.")
        chain[name] = read_mapping(profiles[name])
        name = str(chain[name].pop("extends", DEFAULT))
    values = reduce(merge, [*reversed(chain.values()), overrides or {}])
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        keys = flatten(_class_defaults() | chain[DEFAULT], with_sections=True)
        problems = "\n".join(f"  {explain(problem, keys)}" for problem in error.errors())
        raise BadInput(f"Bad settings for the profile {profile!r}:\n{problems}") from error


def _class_defaults() -> dict[str, Any]:
    fields = Settings.model_fields.items()
    return {name: field.default.model_dump() for name, field in fields if isinstance(field.default, BaseModel)}


def explain(problem: Any, known_keys: Collection[str] = ()) -> str:
    """One of pydantic's errors, for whoever wrote the file."""
    key, given = ".".join(map(str, problem["loc"])), problem["input"]
    if problem["type"] == "extra_forbidden":
        if key in known_keys:
            return f"{key}: only --set takes dots; in a file, indent each key under the one before"
        nearest = difflib.get_close_matches(key, known_keys, n=1, cutoff=0.75)
        return f"{key}: unknown key" + (f"; did you mean {nearest[0]}?" if nearest else "")
    if given is None and key:
        return f"{key}: it is empty; give it a value, or remove the line"
    fault = problem["msg"].removeprefix("Value error, ")
    if not isinstance(given, dict) and key:
        fault += f" (got {given!r:.80}){_ADVICE.get(problem['type'], '')}"
    return f"{key}: {fault}" if key else fault


def flatten(values: dict[str, Any], prefix: str = "", *, with_sections: bool = False) -> dict[str, Any]:
    """Nested mappings as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.", with_sections=with_sections)
        if with_sections or not isinstance(value, dict):
            flat[f"{prefix}{key}"] = value
    return flat


def write_params(root: Path, profile: str, overrides: dict[str, Any]) -> None:
    write_text(root / "params.yaml", yaml.safe_dump({"profile": profile, "overrides": overrides}, sort_keys=False))


def read_params(root: Path) -> tuple[str, dict[str, Any]]:
    params = read_mapping(root / "params.yaml")
    if unknown := sorted(map(str, params.keys() - {"profile", "overrides"})):
        raise BadInput(f"params.yaml: unknown key {', '.join(unknown)}. Settings go under `overrides`.")
    overrides = params.get("overrides") or {}
    if not isinstance(overrides, dict):
        raise BadInput("params.yaml: `overrides` must hold keys and values.")
    return str(params.get("profile", DEFAULT)), overrides
