"""Reads a profile and its overrides into settings."""

import difflib
import re
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import BaseModel, ValidationError

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import write_text

DEFAULT = "default"
MAX_YAML_CHARACTERS = 1_000_000
MAX_YAML_NESTING = 20
_BOOLEAN = "tag:yaml.org,2002:bool"


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, aliases and deep nesting, and leaves `yes`, `no`, `on` and `off` as words."""

    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [resolver for resolver in resolvers if resolver[0] != _BOOLEAN]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError(f"line {self.line + 1}: aliases are not supported")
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
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(_BOOLEAN, re.compile("^(?:true|false)$", re.IGNORECASE), list("tTfF"))


def _parse(text: str | bytes, where: str) -> Any:
    if len(text) > MAX_YAML_CHARACTERS:
        raise BadInput(f"{where} is longer than {MAX_YAML_CHARACTERS:,} characters.")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{where} is not valid YAML: {error}") from error


def read_mapping(path: Path) -> dict[str, Any]:
    content = _parse(path.read_bytes(), str(path))
    if not isinstance(content, dict | None):
        raise BadInput(f"{path} must hold keys and values.")
    return content or {}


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
    defaults = _class_defaults() | chain[DEFAULT]
    values = reduce(merge, [*reversed(chain.values()), overrides or {}])
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem, defaults)}" for problem in error.errors())
        raise BadInput(f"Bad settings for the profile {profile!r}:\n{problems}") from error


def _class_defaults() -> dict[str, Any]:
    fields = Settings.model_fields.items()
    return {name: field.default.model_dump() for name, field in fields if isinstance(field.default, BaseModel)}


def _explain(problem: Any, defaults: dict[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(key, flatten(defaults, with_sections=True), n=1, cutoff=0.75)
        return f"{key}: unknown key" + (f"; did you mean {nearest[0]}?" if nearest else "")
    got = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.80})"
    return f"{key or 'settings'}: {problem['msg'].removeprefix('Value error, ')}{got}"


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
