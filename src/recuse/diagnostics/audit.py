"""Held-out scores before and after training, beside the best constant answer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from scipy.special import bdtr

from recuse.diagnostics.changes import Change, Mean
from recuse.diagnostics.citations.api import CaseSource
from recuse.diagnostics.cited import CitationRates
from recuse.diagnostics.deliverables import assess
from recuse.diagnostics.intervals import mean_of_shares, wilson
from recuse.diagnostics.surface import Surface, surface_features
from recuse.records import YES_NO, Problem, Record, Response, Value

REFERENCE = "the reference facts"


class Graded(NamedTuple):
    task: str
    label: str | None
    """`REFERENCE` for an open-ended probe, and None where nothing says what is right."""
    answer: str | None
    truncated: bool | None = False
    """None when that was not recorded."""
    text: str = ""
    rubric_score: float | None = None

    @property
    def is_right(self) -> bool:
        return self.label is not None and self.answer == self.label

    @property
    def has_choices(self) -> bool:
        return self.label not in (None, REFERENCE)


class Scores(Value):
    rows: int
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    balanced_accuracy: float | None
    """The mean, over labels, of the share of that label's rows answered rightly."""
    balanced_accuracy_low: float | None
    balanced_accuracy_high: float | None
    format_rate: float
    truncation_rate: float | None
    refusal_rate: float | None
    """The share that ended of their own accord with no answer."""
    committed_accuracy: float | None
    """Accuracy on the rows that got an answer."""
    committed_accuracy_low: float | None
    committed_accuracy_high: float | None
    rubric_score: float | None
    rubric_score_low: float | None
    rubric_score_high: float | None

    @property
    def headline_score(self) -> float | None:
        return self.balanced_accuracy if self.rubric_score is None else self.rubric_score


class TaskScores(Value):
    before: Scores
    after: Scores


class Audit(Record):
    before: Scores
    after: Scores
    constant: Scores | None
    """The best single answer for each task, chosen with sight of the held-out labels."""
    gained: int
    lost: int
    mcnemar_p: float
    num_labels: int
    same_answer: float | None
    """The share of the trained model's answers that are its commonest."""
    same_label: float | None
    """The share of labels that are the commonest."""
    tasks: dict[str, TaskScores]
    changes: dict[str, Change]
    """Accuracy, format rate, the surface features and CTS, row by row."""
    citations_before: CitationRates
    citations_after: CitationRates

    def headline(self) -> dict[str, Any]:
        gain = self.changes["rubric_score"].difference.model_dump() if "rubric_score" in self.changes else None
        return self.model_dump(include={"before", "after", "constant", "gained", "lost", "mcnemar_p"}) | {
            "rubric_gain": gain
        }


def grade(problems: Sequence[Problem], responses: Sequence[Response]) -> list[Graded]:
    by_problem = {response.problem_id: response for response in responses}
    return [_graded(problem, by_problem[problem.id]) for problem in problems]


def _graded(problem: Problem, response: Response) -> Graded:
    (answer, truth), label = assess(problem, response), problem.label
    if problem.reference:
        answer, label = REFERENCE if truth == 1 else answer, REFERENCE
    return Graded(problem.task, label, answer, response.truncated, response.text)


def _with_bounds(name: str, values: Sequence[float | None] | None) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values or (None,) * 3, strict=True))


def score(rows: Sequence[Graded]) -> Scores:
    """Accuracy is that of the rows with a label or reference facts."""
    totals = Counter(row.label for row in rows if row.label)
    hits = Counter(row.label for row in rows if row.is_right)
    right, answered = hits.total(), sum(row.answer is not None for row in rows if row.label)
    by_label = [(hits[label], total) for label, total in sorted(totals.items())]
    marks = [row.rubric_score for row in rows if row.rubric_score is not None]
    recorded = all(row.truncated is not None for row in rows)
    return Scores.model_validate(
        {
            "rows": len(rows),
            **_with_bounds("accuracy", (right / totals.total(), *wilson(right, totals.total())) if totals else None),
            **_with_bounds("balanced_accuracy", mean_of_shares(by_label) if totals else None),
            **_with_bounds("committed_accuracy", (right / answered, *wilson(right, answered)) if answered else None),
            **_with_bounds("rubric_score", list(dict(Mean.of(marks)).values()) if marks else None),
            "format_rate": fmean(row.answer is not None for row in rows),
            "truncation_rate": fmean(bool(row.truncated) for row in rows) if recorded else None,
            "refusal_rate": fmean(row.answer is None and not row.truncated for row in rows) if recorded else None,
        }
    )


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided test on the rows that changed."""
    return min(1.0, 2 * float(bdtr(min(gained, lost), gained + lost, 0.5)))


def commonest_labels(rows: Sequence[Graded] | Sequence[Problem]) -> Mapping[str, str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.task][str(row.label)] += 1
    return {task: max(sorted(labels), key=labels.__getitem__) for task, labels in counts.items()}


def _commonest_share(choices: Sequence[str]) -> float:
    """Yes/no and lettered questions each have a commonest choice, and the two count together."""
    kinds = (Counter(choice for choice in choices if (choice in YES_NO) == kind) for kind in (True, False))
    return sum(max(counts.values(), default=0) for counts in kinds) / len(choices)


def _measures(rows: Sequence[Graded]) -> dict[str, list[float]]:
    features = [surface_features(row.text) for row in rows]
    return {
        "accuracy": [row.is_right for row in rows if row.label],
        "rubric_score": [row.rubric_score for row in rows if row.rubric_score is not None],
        "format_rate": [row.answer is not None for row in rows],
        **{name: [getattr(row, name) for row in features] for name in (*Surface._fields, "cts")},
    }


def audit(before: Sequence[Graded], after: Sequence[Graded], cases: CaseSource | None = None) -> Audit:
    """Compare two gradings of the same rows in the same order."""
    pairs = list(zip(before, after, strict=True))
    gained = sum(new.is_right and not old.is_right for old, new in pairs)
    lost = sum(old.is_right and not new.is_right for old, new in pairs)
    closed = [row for row in after if row.has_choices]
    answers = [row.answer for row in closed if row.answer is not None]
    constants = commonest_labels(closed)
    by_task = defaultdict(list)
    for old, new in pairs:
        by_task[old.task].append((old, new))
    old_measures, new_measures = _measures(before), _measures(after)
    return Audit(
        changes={
            name: Change.of(old_measures[name], new_measures[name]) for name in old_measures if old_measures[name]
        },
        citations_before=CitationRates.of([row.text for row in before], cases),
        citations_after=CitationRates.of([row.text for row in after], cases),
        before=score(before),
        after=score(after),
        constant=score([Graded(row.task, row.label, constants[row.task]) for row in closed]) if closed else None,
        gained=gained,
        lost=lost,
        mcnemar_p=mcnemar(gained, lost),
        num_labels=len({row.label for row in after if row.label}),
        same_answer=_commonest_share(answers) if answers else None,
        same_label=_commonest_share([str(row.label) for row in closed]) if closed else None,
        tasks={
            task: TaskScores(before=score([old for old, _ in rows]), after=score([new for _, new in rows]))
            for task, rows in sorted(by_task.items())
        },
    )
