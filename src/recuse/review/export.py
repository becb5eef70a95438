"""Reviews as a spreadsheet, and as a preference dataset for TRL."""

import csv
import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font

from recuse.errors import BadInput
from recuse.prompts import conversation
from recuse.review.site import Site
from recuse.store.matchups import load_matchup
from recuse.store.reviewers import Mode
from recuse.store.reviews import Reviewed, read_reviews

Row = dict[str, Any]
FORMATS = ("xlsx", "csv", "jsonl")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001
_WIDE = ("reasons", "subject", "note", "task")


def exported(site: Site, kind: str, mode: Mode | None = None, *, with_judge: bool = False) -> tuple[bytes, int]:
    """The file, and the number of its rows."""
    saves = [r for r in read_reviews(site.database, replaced=True) if mode in (None, r.mode)]
    reviews = [reviewed for reviewed in saves if not reviewed.replaced]
    if not reviews:
        raise BadInput(f"There are no {f'{mode} ' if mode else ''}reviews to export.")
    if kind == "jsonl":
        if with_judge:
            raise BadInput("A preference dataset holds only lawyers' choices. Use --with-judge with .xlsx or .csv.")
        lines = io.BytesIO()  # each holds its task's documents, so they are kept only once
        lines.writelines(f"{json.dumps(row)}\n".encode() for row in _preferences(site, reviews))
        return lines.getvalue(), lines.getvalue().count(b"\n")
    rows = [_row(reviewed) for reviewed in reviews]
    if with_judge:
        rows += map(_judges_row, {(r.matchup, r.mode, r.verdict.judge): r for r in reviews}.values())
    if kind == "csv":
        return _csv(rows), len(rows)
    # Only the first sheet has a `winner`, so that `recuse rank` finds one table of votes.
    replaced = [_row(reviewed, choice="replaced_choice") for reviewed in saves if reviewed.replaced]
    corrections = [row for reviewed in reviews for row in _corrections(reviewed)]
    return _workbook({"Reviews": rows, "Corrections": corrections, "Replaced": replaced}), len(rows)


def _preferences(site: Site, reviews: Sequence[Reviewed]) -> Iterator[Row]:
    """A row for each match-up that a majority of its reviewers gave to one side. Blind reviewers, if any, decide."""
    by_matchup = defaultdict(list)
    for reviewed in reviews:
        by_matchup[reviewed.matchup].append(reviewed)
    for matchup, everyone in by_matchup.items():
        voters = [reviewed for reviewed in everyone if reviewed.mode == "blind"] or everyone
        wins = Counter(r.models[r.answers.outcome == "b"] for r in voters if r.outcome in ("a", "b"))
        if not (winner := next((model for model in wins if wins[model] > len(voters) / 2), None)):
            continue
        comparison = load_matchup(site.database, matchup, winner)
        chosen, rejected = comparison.a, comparison.b
        if chosen.text != rejected.text:
            yield {
                "prompt": conversation(comparison.problem, worked_examples=False),
                "chosen": [{"role": "assistant", "content": chosen.text}],
                "rejected": [{"role": "assistant", "content": rejected.text}],
                "problem_id": comparison.problem.id,
                "chosen_model": chosen.model,
                "rejected_model": rejected.model,
                "mode": voters[0].mode,
                "votes_for": wins[winner],
                "votes": len(voters),
            }


def _whose(reviewed: Reviewed) -> Row:
    model_a, model_b = reviewed.models
    return {"task": reviewed.verdict.problem_id, "model_a": model_a, "model_b": model_b, "rater": reviewed.reviewer}


def _row(reviewed: Reviewed, choice: str = "winner") -> Row:
    verdict, answers = reviewed.verdict, reviewed.answers
    return {
        **_whose(reviewed),
        "mode": reviewed.mode,
        choice: answers.outcome,
        "same_as_judge": reviewed.outcome == verdict.outcome,
        "criteria_accepted": answers.criteria_accepted,
        "reasoning_accepted": answers.reasoning_accepted,
        "reasons": answers.reasons,
        "judge_name": verdict.judge,
        "judge_revision": verdict.judge_version,
        "random_sample": reviewed.sampled,
        "practice_area": reviewed.area,
        "revision": reviewed.review.revision,
        "saved_at": reviewed.review.saved_at.isoformat(timespec="seconds"),
        "texts_hash": reviewed.matchup,
    }


def _judges_row(reviewed: Reviewed) -> Row:
    """The verdict that a review is held against, as one more rater's vote."""
    verdict, row = reviewed.verdict, _row(reviewed)
    shared = ("task", "mode", "judge_name", "judge_revision", "random_sample", "practice_area", "texts_hash")
    own = {"model_a": verdict.model_a, "model_b": verdict.model_b, "rater": verdict.judge, "winner": verdict.outcome}
    return {name: row[name] if name in shared else None for name in row} | own | {"reasons": verdict.reasons}


def _corrections(reviewed: Reviewed) -> Iterator[Row]:
    def row(change: str, subject: str, about: str, was: Any = None, now: Any = None, note: str = "") -> Row:
        return _whose(reviewed) | dict(change=change, about=about, subject=subject, was=was, now=now, note=note)  # noqa: C408

    verdict, answers = reviewed.verdict, reviewed.answers
    for position, score in answers.scores.items():
        criterion = verdict.criteria[position]
        change = "criterion struck out" if score is None else "score changed"
        yield row(change, criterion.description, criterion.axis, criterion.score, score)
    for added in answers.added:
        yield row("criterion added", added.description, added.axis, now=added.score)
    for position, critical in answers.critical.items():
        finding = verdict.findings[position]
        yield row("finding's criticality changed", finding.claim, finding.side, finding.critical, critical)
    for error in answers.errors:
        yield row("critical error marked", error.quote, error.side, note=error.note)


def _csv(rows: Sequence[Row]) -> bytes:
    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([rows[0], *(map(inert, row.values()) for row in rows)])
    return text.getvalue().encode("utf-8-sig")


def _workbook(sheets: dict[str, list[Row]]) -> bytes:
    book = Workbook(write_only=True)
    for title, rows in sheets.items():
        if not rows:
            continue
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for letter, name in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", rows[0], strict=False):
            sheet.column_dimensions[letter].width = 60 if name in _WIDE else 20
        headings = [_cell(sheet, name) for name in rows[0]]
        for heading in headings:
            heading.font = Font(bold=True)
        sheet.append(headings)
        for row in rows:
            sheet.append([_cell(sheet, value) for value in row.values()])
    book.save(content := io.BytesIO())
    return content.getvalue()


def _cell(sheet: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value).translate({0xFFFE: " ", 0xFFFF: " "}))
    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
    cell.quotePrefix = value.lstrip().startswith(_FORMULA_STARTS)  # and Excel would, once the cell was edited
    return cell
