"""Verdicts that are in a clone only as DVC outputs. Storing them makes them reviewable."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Engine

from recuse.data.datasets import read_problems
from recuse.files import read_records
from recuse.records import Comparison, Response, Verdict, digest
from recuse.review.intake import BATCH
from recuse.store.matchups import matchup_id
from recuse.store.verdicts import Verdicts

logger = logging.getLogger(__name__)


def store_pulled(engine: Engine, verdicts: Sequence[Path], problems: Path, responses: Sequence[Path]) -> int:
    """Store each new verdict for which these are the very texts that were judged. Returns how many."""
    listed = {_key(v): v for path in verdicts if path.exists() for v in read_records(path, Verdict)}
    new = {key: v for key, v in listed.items() if v.outcome != "failed" and not _is_stored(engine, v)}
    if not new:
        return 0
    by_id = {problem.id: problem for problem in read_problems(problems)} if problems.exists() else {}
    by_model = {(r.problem_id, r.model): r for path in responses if path.exists() for r in read_records(path, Response)}
    entries = []
    for key, verdict in new.items():
        a, b = (by_model.get((verdict.problem_id, model)) for model in (verdict.model_a, verdict.model_b))
        if a and b and (problem := by_id.get(verdict.problem_id)):
            comparison = Comparison(problem=problem, a=a, b=b)
            if matchup_id(comparison) == verdict.matchup:
                entries.append((key, verdict, comparison))
    for start in range(0, len(entries), BATCH):
        Verdicts(engine).put_all(entries[start : start + BATCH])
    if left := len(new) - len(entries):
        logger.warning(
            "%d verdicts in artifacts/ cannot be reviewed: the texts that they judged are not there. Run `dvc pull`.",
            left,
        )
    return len(entries)


def _key(verdict: Verdict) -> str:
    return digest(verdict.model_dump(include={"matchup", "problem_id", "model_a", "model_b", "judge", "judge_version"}))


def _is_stored(engine: Engine, verdict: Verdict) -> bool:
    return _key(verdict) in map(_key, Verdicts(engine).on(verdict.matchup or ""))
