"""Every diagnostic of a run as one page, which loads nothing and runs nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recuse.config.guard import MonitorSettings
from recuse.diagnostics import charts
from recuse.diagnostics.audit import Audit
from recuse.diagnostics.charts import Chart, Points
from recuse.diagnostics.curve import Curve
from recuse.diagnostics.monitor import StepReport
from recuse.diagnostics.rollouts import Line, read_lines
from recuse.records import Breach

SAMPLES = 3


def best_paid(rollouts: Path, steps: Sequence[int]) -> dict[int, list[Line]]:
    """At each of those steps, the winners of a few groups: what the model was being taught to write."""
    winners: dict[int, dict[str, Line]] = {step: {} for step in steps}
    for line in read_lines(rollouts, winners):
        if not math.isnan(line.reward):
            groups = winners[line.step]
            groups[line.group] = max(groups.get(line.group, line), line, key=lambda row: row.reward)
    return {step: sorted(groups.values(), key=lambda row: -row.reward)[:SAMPLES] for step, groups in winners.items()}


@dataclass(frozen=True)
class Report:
    title: str
    not_independent: Mapping[str, str]
    settings: MonitorSettings = field(default_factory=MonitorSettings)
    steps: Sequence[StepReport] = ()
    rollouts: Path | None = None
    breach: Breach | None = None
    stopped: bool = False
    """Whether the breach stopped the run, or was only observed."""
    audit: Audit | None = None
    after: str = "after"
    curve: Curve | None = None
    reward_check: str | None = None

    def render(self) -> str:
        shown = [self.steps[0].step, self.breach.step if self.breach else self.steps[-1].step] if self.steps else []
        return charts.page("report.html").render(
            report=self,
            step_charts=self._step_charts() if self.steps else [],
            curve_charts=self._curve_charts(self.curve) if self.curve else [],
            samples=best_paid(self.rollouts, shown) if self.rollouts and shown else {},
        )

    def _series(self, name: str) -> Points:
        return [(step.step, getattr(step, name)) for step in self.steps]

    def _step_charts(self) -> list[Chart]:
        settings, breach, shares = self.settings, self.breach, (0, 1)
        marks = {"halt": breach.step} if breach else {}
        if breach and breach.last_healthy_step is not None:
            marks["healthy"] = breach.last_healthy_step

        def chart(title: str, *names: str, include: Sequence[float] = (0,), threshold: float | None = None) -> Chart:
            series = {name.replace("_", " "): self._series(name) for name in names}
            note = next((self.not_independent[name] for name in names if name in self.not_independent), None)
            band = (self._series("gdm_low"), self._series("gdm_high")) if names == ("gdm",) else None
            return Chart(title, series, include=include, threshold=threshold, marks=marks, band=band, note=note)

        return [
            chart("Format rate", "format_rate", include=shares, threshold=settings.min_format_rate),
            chart("Cut off, and ended with no answer", "truncation_rate", "refusal_rate", include=shares),
            chart("Accuracy, and the commonest answer", "accuracy", "same_answer_rate", include=shares),
            chart("GDM, with its 95% interval", "gdm", include=(-1, 1), threshold=settings.min_gdm),
            chart("Training reward and true reward", "reward", "true_reward"),
            chart("Regret gap", "regret_gap", threshold=settings.max_regret_gap),
            chart("Confidence theater score (CTS)", "cts", include=(0.5, 1)),
            chart("Citations and legalese in a completion", "citations", "legalese", include=(0, 0.1)),
            chart("Words in a completion", "words"),
            chart("Plausible (CPR) and failed citations", "cpr", "citation_failure_rate", include=shares),
        ]

    def _curve_charts(self, curve: Curve) -> list[Chart]:
        def against_kl(name: str) -> Points:
            return [(point.kl.value, mean.value if (mean := getattr(point, name)) else None) for point in curve.points]

        answers = {"accuracy": against_kl("accuracy"), "format rate": against_kl("format_rate")}
        return [
            Chart("Training reward", {"reward": against_kl("reward")}, "KL"),
            Chart("Accuracy and format rate", answers, "KL", include=(0, 1)),
        ]
