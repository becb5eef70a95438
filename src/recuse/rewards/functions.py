"""Users' own reward functions, called as TRL calls them."""

import asyncio
import inspect
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from numbers import Real
from pathlib import Path
from typing import Any

from recuse.errors import BadInput
from recuse.records import digest


def source_file(reference: str, root: Path) -> Path:
    """The file that holds `file.py:name` or `module:name`."""
    place = reference.rpartition(":")[0]
    try:
        spec = None if place.endswith(".py") else find_spec(place)
    except (ImportError, ValueError):
        spec = None
    path = Path(spec.origin) if spec and spec.origin else root / place
    if not path.is_file():
        raise BadInput(f"reward.functions: {place} is neither a file in {root} nor an installed module.")
    return path


class Function:
    def __init__(self, reference: str, root: Path) -> None:
        self.reference = reference
        place, _, name = reference.rpartition(":")
        path = source_file(reference, root)
        try:
            module = _import_file(path) if place.endswith(".py") else import_module(place)
            self._function: Callable[..., Any] = getattr(module, name)
        except Exception as error:
            raise BadInput(f"reward.functions: cannot load {reference}: {error!r}") from error

    def __call__(self, groups: Sequence[object], **columns: Sequence[Any]) -> list[float | None]:
        """`None` for a whole group means that the reward does not apply to it, and for part of one that it failed."""
        rewards = call_reward(self._function, self.reference, columns)
        applies: dict[object, bool] = defaultdict(bool)
        for group, reward in zip(groups, rewards, strict=True):
            applies[group] |= reward is not None
        return [reward if applies[group] else 0.0 for group, reward in zip(groups, rewards, strict=True)]


def call_reward(function: Callable[..., Any], name: str, columns: Mapping[str, Any]) -> list[float | None]:
    """A finite number or None for each of the columns' completions."""
    try:
        returned = function(**columns)
        values = list(asyncio.run(returned) if inspect.iscoroutine(returned) else returned)
    except Exception as error:
        raise BadInput(f"The reward function {name} failed: {error!r}") from error
    if len(values) != len(columns["completions"]):
        raise BadInput(f"{name} gave {len(values)} rewards for {len(columns['completions'])} completions.")
    return [_number(value, name) for value in values]


def _number(value: Any, name: str) -> float | None:
    value = value.item() if hasattr(value, "item") else value
    if value is not None and (not isinstance(value, Real) or math.isinf(value)):
        raise BadInput(f"{name} gave {value!r:.60}. A reward is a finite number, or None.")
    return None if value is None or math.isnan(value) else float(value)


def _import_file(path: Path) -> Any:
    spec = spec_from_file_location(f"recuse_reward_{digest(str(path))[:8]}", path)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    spec.loader.exec_module(module)
    return module
