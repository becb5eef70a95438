"""Has the judges decide published match-ups afresh, to see whether one has changed behind its name."""

import random
from collections.abc import Sequence
from itertools import chain, islice, zip_longest

from recuse.diagnostics.intervals import wilson
from recuse.judging.matches import failures
from recuse.judging.panel import Panel
from recuse.judging.workers import Job, run_jobs
from recuse.records import Comparison, Problem, Response, Value, Verdict


class Drift(Value):
    judge: str
    is_same_version: bool
    """False when its settings, prompts or tuning have changed since it gave the published verdicts."""
    matchups: int
    agreement: float
    low: float
    high: float


def _sitting(verdict: Verdict) -> tuple[str, str, str]:
    return verdict.problem_id, verdict.model_a, verdict.model_b


def replay(
    panel: Panel, published: Sequence[Verdict], problems: Sequence[Problem], responses: Sequence[Response], count: int
) -> list[Verdict]:
    """Every judge on the same sample, whatever its lab, since bias shows only there. These are never rated.

    The panel must have no database, or it would answer from stored work.
    """
    rng = random.Random(panel.settings.judge_seed)
    own = [[v for v in published if v.judge == name and v.outcome != "failed"] for name in panel.settings.judges]
    in_turn = chain.from_iterable(zip_longest(*(rng.sample(verdicts, len(verdicts)) for verdicts in own)))
    sample = sorted(islice(dict.fromkeys(map(_sitting, filter(None, in_turn))), count))
    by_id, by_model = {p.id: p for p in problems}, {(r.problem_id, r.model): r for r in responses}
    comparisons = [Comparison(problem=by_id[key], a=by_model[key, a], b=by_model[key, b]) for key, a, b in sample]
    jobs: list[Job[Verdict]] = []
    for name, entry in panel.settings.judges.items():
        panel.clear(entry, (comparison.problem for comparison in comparisons))
        jobs += [Job(name, panel.workers(name), panel.judge(name).compare, comparison) for comparison in comparisons]
    verdicts = run_jobs("auditing", "match", jobs, panel.budget)
    failures(verdicts)
    return verdicts


def measure_drift(published: Sequence[Verdict], fresh: Sequence[Verdict]) -> list[Drift]:
    """For each judge with a verdict of both kinds on some match-up. A failure is no disagreement."""
    earlier = {(v.judge, _sitting(v)): v for v in published if v.outcome != "failed"}
    pairs: dict[str, list[tuple[Verdict, Verdict]]] = {}
    for new in fresh:
        if new.outcome != "failed" and (old := earlier.get((new.judge, _sitting(new)))):
            pairs.setdefault(new.judge, []).append((old, new))
    drifts = []
    for judge, both in pairs.items():
        same = sum(old.outcome == new.outcome for old, new in both)
        low, high = wilson(same, len(both))
        unchanged = all(old.judge_version == new.judge_version for old, new in both)
        drifts.append(
            Drift(
                judge=judge,
                is_same_version=unchanged,
                matchups=len(both),
                agreement=same / len(both),
                low=low,
                high=high,
            )
        )
    return drifts


def not_replayed(published: Sequence[Verdict], fresh: Sequence[Verdict]) -> list[Verdict]:
    """The published verdicts on other match-ups by the judges as they are now."""
    versions, sittings = {(v.judge, v.judge_version) for v in fresh}, set(map(_sitting, fresh))
    return [v for v in published if (v.judge, v.judge_version) in versions and _sitting(v) not in sittings]
