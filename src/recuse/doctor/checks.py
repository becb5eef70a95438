"""What a check finds."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator

from recuse.records import Value
from recuse.redaction import redact

Shown = Annotated[str, AfterValidator(lambda text: " ".join(redact(text).split()))]


class Check(Value):
    name: Shown
    status: Literal["ok", "warning", "failed"]
    detail: Shown
    fix: Shown | None = None


def ok(name: str, detail: str) -> Check:
    return Check(name=name, status="ok", detail=detail)


def warning(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="warning", detail=detail, fix=fix)


def failed(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="failed", detail=detail, fix=fix)


def attempt(name: str, check: Callable[[], Check | str], fix: str) -> Check:
    """Whatever a check raises is its finding, so that the others still run. A text is the detail of a pass."""
    try:
        found = check()
    except Exception as error:
        return failed(name, str(error) or repr(error), fix)
    return ok(name, found) if isinstance(found, str) else found
