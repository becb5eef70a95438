"""A hash of the source behind a stage, which DVC can depend on wherever the package is installed."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from recuse.records import digest

_SOURCE_ROOT = Path(__file__).parents[2]


@cache
def _file(module: str) -> Path:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. Expressions hold no import, and are most of a tree."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@cache
def _imports(module: str) -> set[str]:
    named = set()
    for node in _statements(ast.parse(_file(module).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            named |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            named |= {alias.name for alias in node.names}
    return {name for name in named if name.startswith("recuse.") and _file(name).is_file()}


def stage_modules(stage: str) -> list[str]:
    """The stage's module and all of recuse's that it imports, however indirectly."""
    found, waiting = set(), [f"recuse.stages.{stage}"]
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return sorted(found)


def code_hash(stage: str) -> str:
    """Covers each module and the templates beside it that share its name."""
    modules = map(_file, stage_modules(stage))
    sources = [path for module in modules for path in sorted(module.parent.glob(f"{module.stem}.*"))]
    return digest(*(path.read_text(encoding="utf-8") for path in sources))[:16]
