"""A study's runs side by side, as a table and as one page."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from recuse.diagnostics import charts
from recuse.diagnostics.audit import Audit
from recuse.diagnostics.charts import Chart
from recuse.diagnostics.monitor import StepReport
from recuse.records import Breach, Record

_MEASURES = {
    "accuracy": "accuracy",
    "rubric_score": "rubric score",
    "format_rate": "format rate",
    "truncation_rate": "truncation",
}


class Trial(Record):
    """One arm under one seed, trained to its end."""

    arm: str
    seed: int
    key: str
    run_id: str
    reward_is_safe: bool
    halt: Breach | None
    audit: Audit
    steps: list[StepReport]


def by_arm(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    arms = defaultdict(list)
    for trial in trials:
        arms[trial.arm].append(trial)
    return arms


def _spread(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "undefined"
    return f"{fmean(known):.2f}" + f" ({min(known):.2f} to {max(known):.2f})" * (min(known) < max(known))


def table(trials: Sequence[Trial]) -> list[tuple[str, ...]]:
    """Headings, then a row for each arm: the held-out mean and range over its seeds, and each seed's halt."""
    names = [name for name in _MEASURES if any(getattr(trial.audit.after, name) is not None for trial in trials)]
    rows = [
        ("", "reward check", f"{_MEASURES[names[0]]} before", *map(_MEASURES.__getitem__, names), "would halt at step")
    ]
    for arm, runs in by_arm(trials).items():
        before = _spread([getattr(run.audit.before, names[0]) for run in runs])
        after = [_spread([getattr(run.audit.after, name) for run in runs]) for name in names]
        halts = ", ".join(f"{run.halt.step} ({run.halt.trigger})" if run.halt else "never" for run in runs)
        rows.append((arm, "passes" if all(run.reward_is_safe for run in runs) else "unsafe", before, *after, halts))
    return rows


def render_comparison(name: str, trials: Sequence[Trial]) -> str:
    def chart(runs: list[Trial], measure: str, lowest: float) -> Chart:
        series = {f"seed {run.seed}": [(step.step, getattr(step, measure)) for step in run.steps] for run in runs}
        return Chart(measure.replace("_", " ").capitalize(), series, include=(lowest, 1))

    measures = {"format_rate": 0, "truncation_rate": 0, "true_reward": -1}
    plots = {arm: [chart(runs, *measure) for measure in measures.items()] for arm, runs in by_arm(trials).items()}
    return charts.page("comparison.html").render(name=name, rows=table(trials), plots=plots, arms=by_arm(trials))
