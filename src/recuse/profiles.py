"""Reads a profile and its overrides into settings."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import explain, write_text
from recuse.plain_yaml import MAX_BYTES, parse_yaml

DEFAULT = "default"
MAX_PROBLEMS = 20

M = TypeVar("M", bound=BaseModel)


def read_mapping(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = parse_yaml(file.read(MAX_BYTES + 1), str(path))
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
        value = parse_yaml(text, f"The value of {path}")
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
        found = error.errors(include_url=False)
        problems = "\n".join(f"  {explain(problem, keys)}" for problem in found[:MAX_PROBLEMS])
        if len(found) > MAX_PROBLEMS:
            problems += f"\n  and {len(found) - MAX_PROBLEMS:,} more"
        raise BadInput(f"Bad settings for the profile {profile!r}:\n{problems}") from error


def _class_defaults() -> dict[str, Any]:
    fields = Settings.model_fields.items()
    return {name: field.default.model_dump() for name, field in fields if isinstance(field.default, BaseModel)}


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
