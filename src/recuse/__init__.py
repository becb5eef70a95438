"""Post-train legal language models, halt reward hacking, and rank with disinterested judges."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recuse.diagnostics.api import audit, monitor
    from recuse.diagnostics.citations.api import cite
    from recuse.judging.api import compare
    from recuse.ranking.api import agree, bias, rank

__all__ = ["agree", "audit", "bias", "cite", "compare", "monitor", "rank"]

_HOMES = {
    "audit": "diagnostics",
    "monitor": "diagnostics",
    "cite": "diagnostics.citations",
    "compare": "judging",
    "agree": "ranking",
    "bias": "ranking",
    "rank": "ranking",
}


def __getattr__(name: str) -> Any:
    # Loaded on use, so that one function does not wait for the libraries of another.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"recuse.{_HOMES[name]}.api"), name)
