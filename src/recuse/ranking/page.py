"""Ratings as one static page that loads nothing. Its one script lists the votes behind each number."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
from jinja2 import Environment, StrictUndefined

from recuse.files import write_text
from recuse.ranking.board import Board, Edition
from recuse.ranking.panels import flips
from recuse.ranking.results import Gain, Ranking, Standing
from recuse.ranking.votes import OUTCOMES, Votes

MAX_HEAD_TO_HEAD = 30
_DETAILS = {"criteria", "findings", "reasons", "failure"}


class _Scale:
    """Places ratings along a plot's width."""

    def __init__(self, rows: Sequence[Standing | Gain], include: float | None = None) -> None:
        ends = [end for row in rows for end in (row.low, row.elo, row.high, include) if end is not None]
        self._start, self._span = min(ends) - 1, max(ends) - min(ends) + 2
        steps = (size * 10**power for power in range(6) for size in (1, 2, 5))
        step = next(step for step in steps if self._span / step <= 5)
        self.ticks = [step * n for n in range(int(self._start // step) + 1, int((max(ends) + 1) // step) + 1)]

    def at(self, elo: float) -> str:
        return f"{5 + 90 * (elo - self._start) / self._span:.2f}%"


def _shade(strength: float) -> str:
    """Blue above zero and orange below, which colour-blind readers can tell apart. Full at ±1."""
    return f"background: rgba({'56, 120, 220' if strength > 0 else '235, 125, 35'}, {0.6 * min(1, abs(strength)):.2f})"


def _link(**filters: str) -> str:
    return "#" + urlencode({name: value for name, value in filters.items() if value} or {"all": 1})


def _data(votes: Votes) -> str:
    flipped = votes.flipped.copy()
    whole = (votes.axis == 0) & (votes.names.axes[0] == "") & ~np.isnan(votes.score)
    flipped[whole] = flips(votes.where(whole))
    columns = {name: getattr(votes, name).tolist() for name in ("row", "task", "a", "b", "winner", "rater", "axis")}
    data: dict[str, Any] = {
        "names": votes.names._asdict() | {"outcomes": OUTCOMES},
        "cause": votes.cause.tolist(),
        "flipped": flipped.astype(int).tolist(),
        "margin": np.where(np.isnan(votes.margin), None, votes.margin.round(3)).tolist(),  # type: ignore[call-overload]
        "details": {
            row: votes.verdicts[row - 1].model_dump(mode="json", include=_DETAILS, exclude_defaults=True)
            for row in (np.unique(votes.row).tolist() if votes.verdicts else ())
        },
    }
    # Inside a script element, only "<" can end the text.
    return json.dumps(data | columns, separators=(",", ":")).replace("<", "\\u003c")


def write_page(path: Path, ranking: Ranking, votes: Votes, history: Sequence[Edition] = ()) -> None:
    """A `Board` also shows its judges and held-out scores. `history` is oldest first."""
    source, style, script = (
        files("recuse.ranking").joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(source).render(
        ranking=ranking,
        board=ranking if isinstance(ranking, Board) else None,
        history=history,
        meetings={(row.model, row.opponent): row for row in ranking.head_to_head},
        max_head_to_head=MAX_HEAD_TO_HEAD,
        by_model=lambda standings: {standing.model: standing for standing in standings},
        Scale=_Scale,
        shade=_shade,
        link=_link,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=_data(votes),
    )
    write_text(path, page)
