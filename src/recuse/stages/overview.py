"""What a parent run holds, so that MLflow's compare view shows what changed between passes and what it did."""

import json
from collections.abc import Iterable
from typing import Any

from recuse import versioning
from recuse.data.datasets import read_problems
from recuse.diagnostics.answers import parse_answer
from recuse.diagnostics.report import best_paid
from recuse.exhibits import log_dataset, log_figure, log_table
from recuse.files import read_records
from recuse.judging.recusal import base_name
from recuse.records import Response
from recuse.stages.context import Stage

CURVES = ("reward", "true_reward", "gdm", "regret_gap", "format_rate", "truncation_rate")
SAMPLE_ROWS = 50
_FLOORS = {"true_reward": -1, "gdm": -1, "format_rate": 0, "truncation_rate": 0}
"""The least that each can be. The most is 1."""


def describe_start(stage: Stage) -> None:
    settings = stage.settings
    weights = {name.removesuffix(".weight"): weight for name, weight in settings.reward.weights.items()}
    stage.parent.log_params({"profile": stage.profile, **settings.model_dump()})
    stage.parent.tag(
        {
            "recuse.kind": "pipeline" if stage.outputs.folder == stage.workspace.artifacts else "refresh",
            "recuse.profile": stage.profile,
            "recuse.model": settings.model.name,
            "recuse.reward": ", ".join(f"{name} {weight:g}" for name, weight in weights.items() if weight),
            "recuse.data_hash": versioning.data_hash(stage.workspace),
            "mlflow.source.git.commit": versioning.git_commit(stage.workspace),
        }
    )


def datasets(problem_ids: Iterable[str]) -> str:
    return ",".join(sorted({id_.partition("/")[0] for id_ in problem_ids}))


def name_datasets(stage: Stage) -> None:
    """Before a stage attaches any text, so that `recuse purge` can find it."""
    paths = [path for path in (stage.outputs.train_rows, stage.outputs.heldout_rows) if path.exists()]
    ids = (json.loads(line)["id"] for path in paths for line in path.read_bytes().splitlines())
    stage.parent.tag({"recuse.datasets": datasets(ids)})


def describe_end(stage: Stage) -> None:
    outputs, parent = stage.outputs, stage.parent
    note = outputs.read_note()
    parent.tag({"recuse.status": note.status})
    if note.reward_check and note.status == "halted":
        parent.tag({"recuse.halt_trigger": "unsafe_reward", "recuse.halt": "The reward check refused the reward."})
    # Only a pass that reached the gate is sure that the outputs are its own.
    if note.audit is None or note.status == "failed" or not outputs.steps.exists():
        return
    parent.log_metrics({"after.step": note.adapter_step})  # after a halt, the last healthy one
    log_dataset(parent, outputs.train_rows, "training")
    log_dataset(parent, outputs.heldout_rows, "evaluation")
    steps = json.loads(outputs.steps.read_bytes())
    parent.log_steps({step["step"]: {"train": {name: step[name] for name in CURVES}} for step in steps})
    if note.status != "unchanged":
        log_figure(parent, _plot(steps, note.halt.step if note.halt else None), "plots/training.png")
        log_table(parent, _heldout_samples(stage), "samples/heldout.json")
        winners = best_paid(outputs.rollouts, [steps[0]["step"], steps[-1]["step"]])
        fields = ("step", "group", "reward", "true_reward", "completion")
        rows = [{name: getattr(line, name) for name in fields} for lines in winners.values() for line in lines]
        log_table(parent, rows, "samples/best_paid.json")


def _plot(steps: list[dict[str, Any]], halt_step: int | None) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5), layout="constrained")
    for name, axes in zip(CURVES, figure.subplots(2, 3, sharex=True).flat, strict=True):
        axes.plot([step["step"] for step in steps], [step[name] for step in steps], marker=".")
        axes.set_title(name)
        if name in _FLOORS:
            axes.set_ylim(_FLOORS[name] - 0.05, 1.05)
        axes.locator_params("x", integer=True)
        if halt_step:
            axes.axvline(halt_step, color="firebrick", linestyle="--")
    figure.supxlabel("step" + f" (halt at {halt_step})" * bool(halt_step))
    return figure


def _heldout_samples(stage: Stage) -> list[dict[str, Any]]:
    """Rows whose answer changed come first. The documents are left out."""
    outputs, base = stage.outputs, base_name(stage.settings)
    before = {r.problem_id: r.text for r in read_records(outputs.contestant_responses, Response) if r.model == base}
    after = {r.problem_id: r.text for r in read_records(outputs.checkpoint_responses, Response)}
    problems = sorted(
        read_problems(outputs.heldout_rows),
        key=lambda p: parse_answer(before[p.id], p.choices) == parse_answer(after[p.id], p.choices) if p.choices else 0,
    )
    return [
        {"id": p.id, "task": p.task, "label": p.label, "before": before[p.id], "after": after[p.id]}
        for p in problems[:SAMPLE_ROWS]
    ]
