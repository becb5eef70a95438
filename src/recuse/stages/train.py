"""GRPO under the monitor. A halted run ends normally, with the halt and its last healthy adapter as outputs."""

import json
import logging
import shutil
import time
from contextlib import ExitStack
from typing import Any

from recuse.diagnostics.independence import not_independent
from recuse.diagnostics.rollouts import as_json_lines
from recuse.errors import Halted
from recuse.files import local_models, read_records, write_record, write_text
from recuse.progress import progress
from recuse.records import Problem, digest
from recuse.rewards.check import describe
from recuse.stages.code import code_hash
from recuse.stages.context import Stage
from recuse.stages.inputs import start_adapter, training_files
from recuse.stages.outputs import Training
from recuse.stages.refusal import keep_adapter, refuse
from recuse.store.halts import Halts
from recuse.training.job import Job, Step
from recuse.training.judges import check_signal, checked, open_reward
from recuse.training.launch import run_job
from recuse.training.unfinished import unfinished

logger = logging.getLogger(__name__)

FALLBACKS = 3
LOG_SECONDS = 5
"""Steps that end closer together than this go to MLflow in one call."""
SECTIONS = {"seed", "model", "prompt", "train", "reward", "monitor", "launch"}


def run(stage: Stage) -> None:
    halts, outputs, settings = Halts(stage.database), stage.outputs, stage.settings
    if standing := halts.standing(stage.profile):
        refuse(stage, standing[-1], "That halt is from an earlier run, and still stands. Nothing was trained.")

    inputs = settings.model_dump(include=SECTIONS)
    stage.run.log_params(inputs)
    stage.run.tag({"recuse.not_independent": ", ".join(not_independent(settings.reward))})
    problems = read_records(outputs.train_rows, Problem)
    _check_reward(stage, problems)
    rows, files = outputs.train_rows.read_text(encoding="utf-8"), training_files(settings, stage.workspace)
    key = digest(inputs, rows, code_hash("train"), local_models([settings.model.name]), files)[:16]
    folder, start = stage.workspace.jobs / key, start_adapter(settings, stage.workspace)
    for other in (other for other in unfinished(stage.workspace.jobs) if other.folder != folder):
        logger.warning("%s It had other settings, data or code. Delete it unless you will go back to those.", other)
    job = Job.create(folder, settings, problems, stage.workspace.root, start)
    _write_outputs(stage, job, _follow(stage, job), halts)
    stage.run.attach(outputs.training, outputs.rollouts, outputs.adapter)
    shutil.rmtree(job.folder.rename(job.folder.with_name(f".finished-{stage.run.id}")))


def _check_reward(stage: Stage, problems: list[Problem]) -> None:
    check_signal(stage.settings, problems)
    with open_reward(stage.settings, stage.workspace.root, problems) as reward:
        _, check = checked(reward, problems)
    write_record(stage.outputs.reward_check, check)
    stage.run.attach(stage.outputs.reward_check)
    stage.run.tag({"recuse.reward_safe": str(check.safe).lower()})
    if not (check.safe or check.study):
        stage.outputs.update_note(reward_check=check)
        raise Halted(f"Nothing was trained.\n{describe(check)}")
    if check.findings or check.cautions or check.unscored:
        logger.warning("%s", describe(check, limit=3))


def _follow(stage: Stage, job: Job) -> Step:
    """Run the job, write each step down as it ends, and return the last."""
    reports: list[dict[str, Any]] = []
    unlogged: dict[int, dict[str, Any]] = {}
    logged_at = time.monotonic()
    write_text(stage.outputs.rollouts, "")
    with stage.outputs.rollouts.open("a", encoding="utf-8") as rollouts, ExitStack() as stack:
        stack.callback(stage.run.log_steps, unlogged)
        for step in run_job(job):
            if not reports:
                bar = stack.enter_context(progress("GRPO", job.total_steps, "step"))
            report = step.report
            reports.append(report.model_dump())
            unlogged[report.step] = report.model_dump(exclude={"step"}) | step.trainer_metrics
            if time.monotonic() - logged_at > LOG_SECONDS:
                stage.run.log_steps(unlogged)
                unlogged.clear()
                logged_at = time.monotonic()
            rollouts.write(as_json_lines(step.groups))
            bar.set_postfix(true_reward=report.true_reward, format=report.format_rate, gdm=report.gdm, refresh=False)
            bar.update()
    write_text(stage.outputs.steps, json.dumps(reports, indent=1) + "\n")
    return step


def _write_outputs(stage: Stage, job: Job, last: Step, halts: Halts) -> None:
    outputs, observed, breach = stage.outputs, stage.settings.monitor.observe_only, last.breach
    adapter_step, halt, kept = last.report.step, None, job.curve_steps()
    if breach:
        healthy = job.saved_by(breach.last_healthy_step)
        breach = breach.healthy_at(healthy)
        kept.update([step for step in job.saved_steps() if step <= healthy][-FALLBACKS:])
        adapter_step = adapter_step if observed else healthy
        stage.run.tag({"recuse.halt_trigger": breach.trigger})
    shutil.rmtree(outputs.checkpoints, ignore_errors=True)  # a stage that is run by hand finds the last run's
    job.copy_adapter(adapter_step, outputs.adapter)
    if breach and not observed:
        halt = halts.add(keep_adapter(stage, breach.halt(stage.run.id, stage.profile), outputs.adapter))
        logger.info("Training stopped at step %d on %s.", halt.step, halt.trigger)
    for step in kept - {adapter_step}:
        job.copy_adapter(step, outputs.checkpoint(step))
    if job.baseline.exists():
        shutil.copy(job.baseline, outputs.baseline)
    training = Training(
        id=stage.run.id, steps=last.report.step, adapter_step=adapter_step, halt=halt, breach=breach, observed=observed
    )
    write_record(outputs.training, training)
