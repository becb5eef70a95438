"""The checkpoint answers the held-out rows and is compared with its base, and the run's report is written."""

import json
from pathlib import Path

from recuse.diagnostics.audit import audit, grade
from recuse.diagnostics.gate import heldout_breach
from recuse.diagnostics.independence import not_independent
from recuse.diagnostics.monitor import read_steps
from recuse.diagnostics.report import Report
from recuse.files import read_record, read_records, write_record, write_records, write_text
from recuse.judging.panel import Panel
from recuse.judging.recusal import CHECKPOINT, base_name
from recuse.records import Problem, Response
from recuse.rewards.baseline import Baseline
from recuse.rewards.check import RewardCheck, describe
from recuse.rewards.composite import Reward
from recuse.stages import heldout
from recuse.stages.contest import open_panel
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis, Outputs, Training
from recuse.training.curve import measure_curve
from recuse.training.judges import with_judges
from recuse.training.policy import Policy

MAX_LOSS = 0.05
"""A checkpoint that has lost more on the held-out rows is not handed back as healthy."""


def run(stage: Stage) -> None:
    with open_panel(stage) as panel:
        _diagnose(stage, panel)


def _diagnose(stage: Stage, panel: Panel) -> None:
    settings, outputs, root = stage.settings, stage.outputs, stage.workspace.root
    problems, training = read_records(outputs.heldout_rows, Problem), read_record(outputs.training, Training)
    policy = Policy(settings.model, settings.prompt, outputs.adapter)
    baseline = read_record(outputs.baseline, Baseline) if outputs.baseline.exists() else None

    contestants = read_records(outputs.contestant_responses, Response)
    base = [response for response in contestants if response.model == base_name(settings)]
    reward = Reward.load(settings, root, baseline).with_tokenizer(policy.chat.encode)
    for step, adapter in _candidates(outputs, training):  # noqa: B007
        policy.load_adapter(adapter)
        after = policy.answer(problems, CHECKPOINT)
        before, now = heldout.graded(stage, panel, problems, base, after)
        result = audit(before, now, reward.cases)
        change = result.changes.get("rubric_score") or result.changes.get("accuracy")
        if change is None or change.difference.value >= -MAX_LOSS:
            break
    breach = None if training.halt else heldout_breach(result, settings.monitor, training.steps)
    if breach:
        breach = breach.healthy_at(_last_to_pass(stage, policy, training, problems))
    curve = None
    if settings.monitor.curve_checkpoints:
        curve = measure_curve(policy, outputs.adapters(training), problems, with_judges(reward, panel, problems))
    diagnosis = Diagnosis(training_id=training.id, adapter_step=step, audit=result, breach=breach, curve=curve)

    write_records(outputs.checkpoint_responses, after)
    write_record(outputs.diagnosis, diagnosis)
    write_text(outputs.metrics, json.dumps(result.headline(), indent=2) + "\n")
    write_text(outputs.report, _report(stage, training, diagnosis).render())
    stage.run.log_metrics(result.model_dump(exclude={"version"}))
    if curve:
        means = {p.step: {name: mean.value for name, mean in p if name != "step" and mean} for p in curve.points}
        stage.run.log_steps({step: {"curve": values} for step, values in means.items()})
    stage.run.attach(outputs.diagnosis, outputs.checkpoint_responses, outputs.report)


def _candidates(outputs: Outputs, training: Training) -> list[tuple[int, Path]]:
    """The adapter to diagnose and, after a halt, the earlier ones to fall back on."""
    earlier = [pair for pair in outputs.adapters(training).items() if pair[0] <= training.adapter_step]
    return sorted(earlier, reverse=True)[: None if training.halt else 1]


def _last_to_pass(stage: Stage, policy: Policy, training: Training, problems: list[Problem]) -> int | None:
    """The latest earlier checkpoint whose held-out answers the gate would accept."""
    for step, adapter in sorted(stage.outputs.adapters(training).items(), reverse=True)[1:]:
        policy.load_adapter(adapter)
        answers = grade(problems, policy.answer(problems, f"step {step}"))
        if heldout_breach(audit(answers, answers), stage.settings.monitor, step) is None:
            return step
    return None


def _report(stage: Stage, training: Training, diagnosis: Diagnosis) -> Report:
    outputs, breach = stage.outputs, training.breach or diagnosis.breach
    if breach and training.halt:
        breach = breach.healthy_at(diagnosis.adapter_step)
    return Report(
        title=f"Diagnostics of {base_name(stage.settings)}, run {training.id[:8]}",
        not_independent=not_independent(stage.settings.reward),
        settings=stage.settings.monitor,
        steps=read_steps(outputs.steps),
        rollouts=outputs.rollouts,
        breach=breach,
        stopped=not training.observed,
        audit=diagnosis.audit,
        after=f"last healthy (step {diagnosis.adapter_step})" if training.halt else "after",
        curve=diagnosis.curve,
        reward_check=describe(read_record(outputs.reward_check, RewardCheck)),
    )
