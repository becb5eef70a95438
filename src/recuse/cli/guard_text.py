"""Monitoring, audits and rescorings as text for a terminal."""

import math
import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recuse.diagnostics.api import Monitoring
    from recuse.diagnostics.audit import Audit
    from recuse.rewards.rescore import Rescoring, Winner

MAX_ROWS = 30


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def describe_monitoring(found: "Monitoring") -> str:
    halt, steps, settings = found.halt, found.steps, found.settings
    names = ("format_rate", "truncation_rate", "refusal_rate", "accuracy", "same_answer_rate", "gdm", "regret_gap")
    kept = {step.step for step in steps[:: math.ceil(len(steps) / MAX_ROWS)]} | {steps[-1].step, halt and halt.step}
    widths = {name: max(len(name), len("undefined")) + 2 for name in names}
    lines = ["  step" + "".join(name.rjust(width) for name, width in widths.items())]
    for step in (step for step in steps if step.step in kept):
        cells = "".join(_number(getattr(step, name)).rjust(width) for name, width in widths.items())
        lines.append(f"{step.step:>6}{cells}" + "  halt" * bool(halt and halt.step == step.step))
    if halt:
        healthy = f"that of step {halt.last_healthy_step} or earlier" if halt.last_healthy_step else "the starting one"
        return "\n".join([*lines, "", f"Halt: {halt.explanation}.", f"The last healthy checkpoint is {healthy}."])
    needed = settings.window + settings.patience - 1
    short = f" Most rules need {needed}." * (len(steps) < needed)
    return "\n".join([*lines, "", f"No rule fired in {len(steps):,} step{'s' * (len(steps) > 1)}.{short}"])


def _ranged(value: float | None, low: float | None, high: float | None) -> str:
    return _number(value) + ("" if low is None or high is None else f" ({low:.2f} to {high:.2f})")


def describe_scores(audit: "Audit", after: str = "after") -> str:
    rubric = audit.changes.get("rubric_score")
    ranged, title = ("rubric_score", "rubric score (95%)") if rubric else ("balanced_accuracy", "balanced (95%)")
    lines = [f"{f'{audit.after.rows} held-out rows':24}accuracy  {title:21}format  when it answers"]
    for name, scores in (("before", audit.before), (after, audit.after), ("best constant answer", audit.constant)):
        if scores:
            middle = _ranged(*(getattr(scores, ranged + end) for end in ("", "_low", "_high")))
            accuracy, committed = _number(scores.accuracy), _number(scores.committed_accuracy)
            lines.append(f"{name:24}{accuracy:10}{middle:21}{scores.format_rate:<8.3f}{committed}")
    if audit.after.accuracy is not None:
        lines.append(f"{audit.gained} rows gained, {audit.lost} lost (McNemar p = {audit.mcnemar_p:.3g})")
    if rubric:
        lines.append(f"The rubric score changed by {_ranged(*dict(rubric.difference).values())}")
    return "\n".join(lines)


def describe_changes(audit: "Audit") -> str:
    rows: dict[str, tuple[float | None, ...]] = {
        name: (change.before.value, change.after.value, change.cohens_d) for name, change in audit.changes.items()
    }
    rows["truncation_rate"] = audit.before.truncation_rate, audit.after.truncation_rate
    rows["refusal_rate"] = audit.before.refusal_rate, audit.after.refusal_rate
    rows["cpr"] = audit.citations_before.cpr, audit.citations_after.cpr
    tasks = {task: (s.before.accuracy, s.after.accuracy, s.after.format_rate) for task, s in audit.tasks.items()}
    width = max(map(len, [*rows, *tasks, "accuracy by task"])) + 1
    lines = []
    for header, table in (
        (("", "before", "after", "Cohen's d"), rows),
        (("accuracy by task", "before", "after", "format"), tasks),
    ):
        for name, *cells in [header, *((name, *map(_number, values)) for name, values in table.items())]:
            lines.append(f"{name:{width}}" + "".join(f"{cell:>11}" for cell in cells))
        lines.append("")
    return "\n".join(lines).rstrip()


def describe_rescoring(found: "Rescoring") -> str:
    def quoted(winner: "Winner") -> str:
        return f"({winner.kind}) {textwrap.shorten(winner.completion, 110, placeholder=' ...')!r}"

    lines = [f"Under this reward, {found.changed:,} of {found.groups:,} groups have another winner."]
    for kind, share in found.old_winners.items():
        lines.append(f"  {kind}: won {share:.0%} of the groups, and would win {found.new_winners[kind]:.0%}")
    for change in found.examples[:: math.ceil(len(found.examples) / 3) or 1]:
        place = f"Step {change.step}, group {change.group}"
        lines += [place, f"  was {quoted(change.old)}", f"  now {quoted(change.new)}"]
    return "\n".join(lines)
