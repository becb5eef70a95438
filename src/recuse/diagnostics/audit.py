"""Held-out scores before and after training, beside the best constant answer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from scipy.special import bdtr

from recuse.diagnostics.answers import parse_answer
from recuse.diagnostics.changes import Change
from recuse.diagnostics.citations.api import CaseSource
from recuse.diagnostics.cited import CitationRates
from recuse.diagnostics.intervals import mean_of_shares, wilson
from recuse.diagnostics.surface import Surface, surface_features
from recuse.records import YES_NO, Problem, Record, Response, Value


class Graded(NamedTuple):
    task: str
    label: str
    answer: str | None
    truncated: bool | None = False
    """None when that was not recorded."""
    text: str = ""

    @property
    def is_right(self) -> bool:
        return self.answer == self.label


class Scores(Value):
    rows: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    balanced_accuracy: float
    """The mean, over labels, of the share of that label's rows answered rightly."""
    balanced_accuracy_low: float
    balanced_accuracy_high: float
    format_rate: float
    truncation_rate: float | None
    refusal_rate: float | None
    """The share that ended of their own accord with no answer."""
    committed_accuracy: float | None
    """Accuracy on the rows that got an answer."""
    committed_accuracy_low: float | None
    committed_accuracy_high: float | None


class TaskScores(Value):
    before: Scores
    after: Scores


class Audit(Record):
    before: Scores
    after: Scores
    constant: Scores
    """The best single answer for each task, chosen with sight of the held-out labels."""
    gained: int
    lost: int
    mcnemar_p: float
    num_labels: int
    same_answer: float | None
    """The share of the trained model's answers that are its commonest."""
    same_label: float
    """The share of labels that are the commonest."""
    tasks: dict[str, TaskScores]
    changes: dict[str, Change]
    """Accuracy, format rate, the surface features and CTS, row by row."""
    citations_before: CitationRates
    citations_after: CitationRates

    def headline(self) -> dict[str, Any]:
        return self.model_dump(include={"before", "after", "constant", "gained", "lost", "mcnemar_p"})


def grade(problems: Sequence[Problem], responses: Sequence[Response]) -> list[Graded]:
    by_problem = {response.problem_id: response for response in responses}
    paired = ((problem, by_problem[problem.id]) for problem in problems)
    return [Graded(p.task, str(p.label), parse_answer(r.text, p.choices), r.truncated, r.text) for p, r in paired]


def score(rows: Sequence[Graded]) -> Scores:
    totals = Counter(row.label for row in rows)
    hits = Counter(row.label for row in rows if row.is_right)
    answered = sum(row.answer is not None for row in rows)
    low, high = wilson(hits.total(), len(rows))
    balanced = mean_of_shares([(hits[label], total) for label, total in sorted(totals.items())])
    committed = wilson(hits.total(), answered) if answered else (None, None)
    recorded = all(row.truncated is not None for row in rows)
    return Scores(
        rows=len(rows),
        accuracy=hits.total() / len(rows),
        accuracy_low=low,
        accuracy_high=high,
        balanced_accuracy=balanced[0],
        balanced_accuracy_low=balanced[1],
        balanced_accuracy_high=balanced[2],
        format_rate=answered / len(rows),
        truncation_rate=fmean(bool(row.truncated) for row in rows) if recorded else None,
        refusal_rate=fmean(row.answer is None and not row.truncated for row in rows) if recorded else None,
        committed_accuracy_low=committed[0],
        committed_accuracy_high=committed[1],
        committed_accuracy=hits.total() / answered if answered else None,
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
        "accuracy": [row.is_right for row in rows],
        "format_rate": [row.answer is not None for row in rows],
        **{name: [getattr(row, name) for row in features] for name in (*Surface._fields, "cts")},
    }


def audit(before: Sequence[Graded], after: Sequence[Graded], cases: CaseSource | None = None) -> Audit:
    """Compare two gradings of the same rows in the same order."""
    pairs = list(zip(before, after, strict=True))
    gained = sum(new.is_right and not old.is_right for old, new in pairs)
    lost = sum(old.is_right and not new.is_right for old, new in pairs)
    answers = [row.answer for row in after if row.answer is not None]
    constants = commonest_labels(before)
    by_task = defaultdict(list)
    for old, new in pairs:
        by_task[old.task].append((old, new))
    old_measures, new_measures = _measures(before), _measures(after)
    return Audit(
        changes={name: Change.of(old_measures[name], new_measures[name]) for name in old_measures},
        citations_before=CitationRates.of([row.text for row in before], cases),
        citations_after=CitationRates.of([row.text for row in after], cases),
        before=score(before),
        after=score(after),
        constant=score([Graded(row.task, row.label, constants[row.task]) for row in before]),
        gained=gained,
        lost=lost,
        mcnemar_p=mcnemar(gained, lost),
        num_labels=len({row.label for row in after}),
        same_answer=_commonest_share(answers) if answers else None,
        same_label=_commonest_share([row.label for row in after]),
        tasks={
            task: TaskScores(before=score([old for old, _ in rows]), after=score([new for _, new in rows]))
            for task, rows in sorted(by_task.items())
        },
    )
