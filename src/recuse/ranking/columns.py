"""From the cells of anyone's vote table to `Votes`."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recuse.errors import BadInput
from recuse.formats.cells import BLANKS, NO_VALUES, count, flag, number
from recuse.formats.names import check_spellings
from recuse.formats.tables import column_key
from recuse.ranking.votes import BOTH_BAD, FAILED, TIE, A, B, Indices, Names, Votes

MAX_MODELS = 2000
REQUIRED = ("model_a", "model_b", "winner")
ALIASES = {"left": "model_a", "right": "model_b", "outcome": "winner"}
# A table may have several of these, such as a prompt's id and its text. The first is used.
TASK_HEADINGS = ("task", "task_id", "problem_id", "question_id", "prompt_id", "prompt", "question")
RATER_HEADINGS = ("rater", "judge", "worker", "annotator", "voter", "reviewer")
HEADINGS = (
    *REQUIRED, *TASK_HEADINGS, *RATER_HEADINGS,
    "rater_version", "judge_version", "axis", "cause", "margin", "length_a", "length_b", "flipped", "mode",
    "texts_hash",
)  # fmt: skip

_NO_VOTE = -1
_FEWEST_CONTRARY = 5
_SPELLINGS = {
    A: ("a", "model_a", "left"),
    B: ("b", "model_b", "right"),
    TIE: ("tie", "draw"),
    BOTH_BAD: ("both_bad", "bothbad", "tie_bothbad", "tie_both_bad"),
    FAILED: ("failed",),
}
_WINNERS = {spelling: code for code, spellings in _SPELLINGS.items() for spelling in spellings}
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")

Cells = Sequence[str]


def to_votes(source: str, rows: Sequence[int], columns: Mapping[str, Cells]) -> Votes:
    table = _Table(source, rows, columns)
    sides, models = _code([*table.filled("model_a"), *table.filled("model_b")])
    a, b = np.split(sides, 2)
    task_heading, rater_heading = table.first_used(TASK_HEADINGS), table.first_used(RATER_HEADINGS)
    task, tasks = _code(table.filled(task_heading) if task_heading else [f"row {row}" for row in rows])
    _check_names(source, models, tasks)
    rater, raters = _code(table.filled(rater_heading) if rater_heading else [""] * len(rows))
    check_spellings(source, raters, "rater")
    if {"blind", "assisted"} <= set(map(str.casefold, columns.get("mode", ()))):
        raise BadInput(
            f"{source} has both blind reviews and assisted ones, which saw the judge's verdict. "
            "Keep one mode, as `recuse review export --mode blind` does."
        )
    version, versions = _code(table.cells("rater_version", "judge_version"))
    axis, axes = _code(["" if name == "overall" else name for name in map(str.casefold, table.cells("axis"))])
    cause, causes = _code(table.cells("cause"))
    votes = Votes(
        Names(models, tasks, raters, versions, axes, causes),
        row=np.array(rows, dtype=np.intp),
        task=task, a=a, b=b, winner=table.winners(models, a, b), rater=rater, version=version, axis=axis, cause=cause,
        texts=_code(table.cells("texts_hash"))[0],
        margin=table.parsed("margin", _margin, math.nan),
        length_a=table.parsed("length_a", count, math.nan),
        length_b=table.parsed("length_b", count, math.nan),
        flipped=table.parsed("flipped", flag, False),
    )  # fmt: skip
    if rows and not task_heading:
        votes = votes.noting("No column names the task, so the intervals take every vote as independent.")
    votes = votes.without(votes.winner == _NO_VOTE, "with no winner")
    return votes.without(votes.a == votes.b, "of a model against itself")


class _Table:
    def __init__(self, source: str, rows: Sequence[int], columns: Mapping[str, Cells]) -> None:
        self._source, self._rows, self._columns = source, rows, columns

    def first_used(self, headings: Sequence[str]) -> str | None:
        return next((heading for heading in headings if any(self._columns.get(heading, ()))), None)

    def cells(self, *headings: str) -> Cells:
        heading = self.first_used(headings)
        return self._columns[heading] if heading else [""] * len(self._rows)

    def filled(self, heading: str) -> Cells:
        cells = self.cells(heading)
        if "" in cells:
            raise self._refusal(cells.index(""), f"{heading} is empty")
        return cells

    def parsed(self, heading: str, parse: Callable[[str], Any], blank: Any) -> NDArray[Any]:
        cells, values = self.cells(heading), {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = blank if cell.lower() in NO_VALUES else parse(cell)
            except ValueError as error:
                raise self._refusal(cells.index(cell), f"{heading}: {error}") from error
        return np.fromiter(map(values.__getitem__, cells), type(blank), len(cells))

    def winners(self, models: list[str], a: Indices, b: Indices) -> Indices:
        """A winner is spelt as a side, or is the name of one of the row's models."""
        codes, spellings = _code(self.cells("winner"))
        position = {model: index for index, model in enumerate(models)}
        # `a` and `b` are sides even where models are so called, unless other winners are given by name.
        sides = () if any(s in position and column_key(s) not in _WINNERS for s in spellings) else ("a", "b")
        named = np.array([-1 if s in sides else position.get(s, -1) for s in spellings], dtype=np.intp)[codes]
        by_name = np.select([named == a, named == b], [A, B], _NO_VOTE)
        by_side = np.array([_WINNERS.get(column_key(s), _NO_VOTE) for s in spellings], dtype=np.intp)[codes]
        blank = np.array([s in BLANKS for s in spellings], dtype=bool)[codes]
        winners = np.where(by_side == _NO_VOTE, by_name, by_side)
        for faulty, fault in (
            ((winners == _NO_VOTE) & ~blank, "is not a, b, tie, both_bad, failed or one of the two models"),
            ((by_name != _NO_VOTE) & (by_name != winners), "names one side and the other's model. Write left or right"),
        ):
            if faulty.any():
                first = int(faulty.argmax())
                raise self._refusal(first, f"the winner {spellings[codes[first]]!r:.40} {fault}")
        return winners

    def _refusal(self, index: int, fault: str) -> BadInput:
        return BadInput(f"{self._source}, row {self._rows[index]}: {fault}.")


def _code(cells: Cells) -> tuple[Indices, list[str]]:
    position = {name: index for index, name in enumerate(sorted(set(cells)))}
    return np.fromiter(map(position.__getitem__, cells), np.intp, len(cells)), list(position)


def _check_names(source: str, models: list[str], tasks: list[str]) -> None:
    if len(models) > MAX_MODELS:
        raise BadInput(f"{source} names {len(models):,} models, over the limit of {MAX_MODELS:,}. Split it.")
    check_spellings(source, models, "model")
    if rounded := next((task for task in tasks if "E+" in task and _ROUNDED.fullmatch(task)), None):
        raise BadInput(f"{source}: the task {rounded} is a long id that a spreadsheet has rounded. Keep ids as text.")


def check_margins(source: str, votes: Votes) -> Votes:
    """A critical error can overturn one margin. Where nearly all of a side's wins are so, the sign means otherwise."""
    for side, letter, sign in ((A, "A", -1), (B, "B", 1)):
        leanings = sign * votes.margin[votes.winner == side]
        if (against := int((leanings < 0).sum())) >= _FEWEST_CONTRARY and against > 3 * (leanings > 0).sum():
            raise BadInput(
                f"{source}: {against:,} wins of {letter} have a margin that favours the other side. "
                "A margin runs from -1 (favours A) to +1 (favours B). Give it that sign, or drop the column."
            )
    return votes


def _margin(cell: str) -> float:
    if abs(value := number(cell)) > 1:
        raise ValueError(f"{cell} is not between -1 (favours A) and +1 (favours B)")
    return value
