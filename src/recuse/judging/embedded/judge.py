"""Reads each response on its own, scores the pair, and votes. It never sees a model's name."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from recuse.config.judges import EmbeddedJudgeSettings
from recuse.diagnostics.citations.api import open_cases
from recuse.files import file_hash
from recuse.judging.decision import Rule
from recuse.judging.embedded import scoring
from recuse.judging.embedded.checks import Checker
from recuse.judging.embedded.reading import Reader, Reading
from recuse.judging.encoders import Entailment, Retriever
from recuse.judging.tuning import Tuning
from recuse.records import (
    AXES,
    Comparison,
    Criterion,
    Finding,
    Grade,
    Outcome,
    Problem,
    Response,
    Side,
    Verdict,
    digest,
)

MAX_FINDINGS = 40
"""For each side, the gravest first. A verdict is for reading, and a long memo has thousands of statements."""
_RULES = (
    "judging/embedded/*.py", "judging/decision.py", "judging/encoders.py", "judging/passages.py",
    "judging/statements.py", "judging/terms.py", "diagnostics/answers.py", "diagnostics/citations/*.py",
)  # fmt: skip


class EmbeddedJudge:
    """Exchanging the sides mirrors the verdict, so it never judges a second order."""

    def __init__(
        self,
        name: str,
        labs: frozenset[str],
        settings: EmbeddedJudgeSettings,
        tuning: Tuning | None = None,
        cases: Path | None = None,
    ) -> None:
        self.name, self.labs = name, labs
        tuning = tuning or Tuning(rule=Rule(tie_margin=settings.tie_margin))
        self._rule = tuning.rule
        entailment, retriever = (
            Entailment(settings.entailment_model),
            Retriever(settings.retrieval_model) if settings.retrieval_model else None,
        )
        reader = Reader(Checker(entailment, retriever, settings.confidence), open_cases(cases) if cases else None)
        self._read = lru_cache(maxsize=1024)(reader.read)
        self._lock = threading.Lock()
        package = Path(__file__).parents[2]
        rules = [path.read_text(encoding="utf-8") for pattern in _RULES for path in sorted(package.glob(pattern))]
        shaping = entailment.revision, retriever and retriever.revision, settings.confidence, tuning.fingerprint
        self.version = digest(rules, shaping, cases and file_hash(cases))[:12]

    def compare(self, comparison: Comparison) -> Verdict:
        problem = comparison.problem
        with self._lock:
            a, b = (self._read(problem, r.text, r.truncated) for r in (comparison.a, comparison.b))
        criteria = tuple(scoring.criteria(problem, a, b))
        findings = (*_gravest(a, "a"), *_gravest(b, "b"))
        margin, quality_a, quality_b = self._rule.margin(criteria), *(scoring.quality(problem, r) for r in (a, b))
        outcome = self._rule.outcome(margin, findings, quality_a, quality_b)
        unassessed = tuple(axis for axis in AXES if axis not in {criterion.axis for criterion in criteria})
        faults = [fault for side, r in (("A", a), ("B", b)) for fault in self._faults(problem, side, r)]
        notes = [f"{c.score:+.2f} {c.axis}: {c.description} {c.note}".strip() for c in criteria]
        return Verdict(
            problem_id=problem.id,
            model_a=comparison.a.model,
            model_b=comparison.b.model,
            judge=self.name,
            judge_version=self.version,
            outcome=outcome,
            margin=margin,
            criteria=criteria,
            findings=findings,
            quality_a=quality_a,
            quality_b=quality_b,
            length_a=len(comparison.a.text.split()),
            length_b=len(comparison.b.text.split()),
            reasons=" ".join([*(faults or [_merits(outcome, criteria)]), *_context(problem, a, b)]),
            unassessed_axes=unassessed,
            scratchpad="\n".join([*notes, *faults, *_tallies(a, b)]),
        )

    def grade(self, problem: Problem, response: Response) -> Grade:
        with self._lock:
            reading = self._read(problem, response.text, response.truncated)
        is_critical = bool(reading.instructions) or any(finding.critical for finding in reading.findings)
        errors = len(reading.contradicted.keys() | reading.lapses.keys())
        return Grade(met=tuple(map(bool, reading.points)), errors=errors, critical=is_critical)

    def _faults(self, problem: Problem, side: str, reading: Reading) -> Iterator[str]:
        if (quality := scoring.quality(problem, reading)) < self._rule.min_quality:
            yield f"{side} is unacceptable: {scoring.defect(problem, reading) or f'its quality is {quality:.2f}'}."
        elif error := next((finding for finding in reading.findings if finding.critical), None):
            yield f'{side} is unacceptable: it says "{error.claim}" {error.note}'


def _gravest(reading: Reading, side: Side) -> list[Finding]:
    def gravity(finding: Finding) -> tuple[bool, ...]:
        return not finding.critical, finding.status != "contradicted", not finding.note, finding.status != "supported"

    return [f.model_copy(update={"side": side}) for f in sorted(reading.findings, key=gravity)[:MAX_FINDINGS]]


def _merits(outcome: Outcome, criteria: Sequence[Criterion]) -> str:
    if outcome == "tie":
        return "Nothing that this judge can check sets one clearly ahead."
    won = [c for c in criteria if c.score * (1 if outcome == "b" else -1) > 0]
    best = "; ".join(c.description.rstrip(".") for c in sorted(won, key=lambda c: -abs(c.score))[:3])
    return f"{outcome.upper()} is ahead on {len(won)} of {len(criteria)} criteria, among them: {best}."


def _context(problem: Problem, a: Reading, b: Reading) -> Iterator[str]:
    if problem.rubric:
        made_a, made_b = (sum(map(bool, reading.points)) for reading in (a, b))
        yield f"Of the expert's {len(problem.rubric)} points, A makes {made_a} and B makes {made_b}."
    if not problem.documents:
        yield "The task has no documents, so no statement was checked."


def _tallies(a: Reading, b: Reading) -> Iterator[str]:
    for side, reading in (("A", a), ("B", b)):
        if statuses := [finding.status for finding in reading.findings]:
            counts = (f"{statuses.count(s)} {s}" for s in ("supported", "contradicted", "unverifiable"))
            yield f"{side}'s statements and citations: {', '.join(counts)}."
