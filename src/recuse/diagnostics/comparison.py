"""A study's runs side by side, as a table and as one page."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from recuse.diagnostics import charts
from recuse.diagnostics.audit import Audit
from recuse.diagnostics.charts import Chart
from recuse.diagnostics.monitor import Breach, StepReport
from recuse.records import Record

HEADINGS = ("", "reward check", "accuracy before", "accuracy after", "format rate", "truncation", "would halt at step")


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
    """A row for each arm: the held-out mean and range over its seeds, and each seed's halt."""
    return [
        (
            arm,
            "passes" if all(run.reward_is_safe for run in runs) else "unsafe",
            _spread([run.audit.before.accuracy for run in runs]),
            *(
                _spread([getattr(r.audit.after, name) for r in runs])
                for name in ("accuracy", "format_rate", "truncation_rate")
            ),
            ", ".join(f"{run.halt.step} ({run.halt.trigger})" if run.halt else "never" for run in runs),
        )
        for arm, runs in by_arm(trials).items()
    ]


def render_comparison(name: str, trials: Sequence[Trial]) -> str:
    def chart(runs: list[Trial], measure: str, lowest: float) -> Chart:
        series = {f"seed {run.seed}": [(step.step, getattr(step, measure)) for step in run.steps] for run in runs}
        return Chart(measure.replace("_", " ").capitalize(), series, include=(lowest, 1))

    measures = {"format_rate": 0, "truncation_rate": 0, "true_reward": -1}
    plots = {arm: [chart(runs, *measure) for measure in measures.items()] for arm, runs in by_arm(trials).items()}
    return charts.page("comparison.html").render(
        name=name, headings=HEADINGS, rows=table(trials), plots=plots, arms=by_arm(trials)
    )
