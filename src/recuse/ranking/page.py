"""The leaderboard as one static page that loads nothing and runs nothing."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from recuse.diagnostics.audit import Audit
from recuse.ranking.board import Board


def render_page(board: Board, audit: Audit) -> str:
    ends = [value for row in board.models for value in (row.low, row.elo, row.high) if value is not None]
    start, span = min(ends), max(ends) - min(ends) or 1

    def position(elo: float) -> str:
        return f"{3 + 94 * (elo - start) / span:.2f}%"

    source = files("recuse.ranking").joinpath("page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    return template.render(board=board, audit=audit, position=position)
