"""The templates, and the words that pages use for the records' codes."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from recuse.review.desk import readable
from recuse.review.guard import COOKIE, csrf_token
from recuse.store.reviewers import Reviewer

_TEMPLATES = Environment(
    loader=PackageLoader("recuse.review"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "readable": readable,
    "percent": lambda share: "n/a" if share is None else f"{share:.0%}",
    "decimal": lambda number: "n/a" if number is None else f"{number:.2f}",
    "count": "{:,}".format,
}
_TEMPLATES.globals |= {
    "OUTCOMES": {"a": "A is better", "b": "B is better", "tie": "Tie", "both_bad": "Both are bad"},
    "SIGNALS": {
        "split": "Judges disagree",
        "flipped": "The vote changed with the order",
        "critical": "Critical finding",
        "close": "Close call",
        "ranking": "Could move the ranking",
        "identical": "Identical responses",
    },
}


async def _reviewer(request: Request) -> Reviewer:
    reviewer: Reviewer = request.state.reviewer
    return reviewer


SignedIn = Annotated[Reviewer, Depends(_reviewer)]


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    reviewer = getattr(request.state, "reviewer", None)
    csrf = csrf_token(request.cookies[COOKIE]) if reviewer else ""
    return HTMLResponse(_TEMPLATES.get_template(template).render(reviewer=reviewer, csrf=csrf, **values), status)
