"""A profile's published boards: a folder for each, and their history beside them."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recuse.errors import BadInput
from recuse.files import read_record, read_records, write_records
from recuse.ranking.board import Board, Edition, build_board
from recuse.ranking.page import write_page
from recuse.ranking.reading import read_votes
from recuse.records import Verdict

BOARD, VERDICTS, PAGE, HISTORY = "leaderboard.json", "verdicts.jsonl", "index.html", "history.jsonl"


def _history(folder: Path) -> list[Edition]:
    path = folder.resolve().with_name(HISTORY)
    return read_records(path, Edition) if path.is_file() else []


def enter_in_history(folder: Path) -> None:
    """Makes this the latest edition, unless it already is, and gives its page the history."""
    board, history = read_record(folder / BOARD, Board), _history(folder)
    if not history or history[-1].id != folder.name:
        edition = Edition(
            id=folder.name,
            published_at=datetime.now(UTC),
            training_id=board.training_id,
            gain_on_base=board.gain_on_base,
            elo={standing.model: standing.elo for standing in board.models},
            judged=board.judged,
            raters=board.raters,
        )
        history.append(edition)
        write_records(folder.with_name(HISTORY), history)
    write_page(folder / PAGE, board, read_votes(folder / VERDICTS), history)


def rebuild_edition(folder: Path, page: Path | None = None) -> tuple[Board, list[str]]:
    """The board that the folder's verdicts give, and the places in which the stored one differs."""
    for name in (BOARD, VERDICTS):
        if not (folder / name).is_file():
            raise BadInput(f"{folder} has no {name}. Name a board's folder, such as state/published/default/latest.")
    stored, verdicts = read_record(folder / BOARD, Board), read_records(folder / VERDICTS, Verdict)
    board = build_board(verdicts, stored)
    if page:
        write_page(page, board, read_votes(verdicts))
    return board, _differences(stored.model_dump(), board.model_dump())


def _differences(one: Any, other: Any, where: str = "") -> list[str]:
    """Where two JSON values differ by more than rounding."""
    if isinstance(one, list) and isinstance(other, list):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return [found for key in one | other for found in _differences(one.get(key), other.get(key), f"{where}.{key}")]
    close = isinstance(one, float) and isinstance(other, float) and math.isclose(one, other, abs_tol=1e-3)
    return [] if close or one == other else [where.removeprefix(".")]
