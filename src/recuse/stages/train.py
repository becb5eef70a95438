"""GRPO under the monitor. A halted run ends normally, with the halt and its last healthy adapter as outputs."""

import json
import logging
import shutil
from contextlib import ExitStack
from typing import Any

from recuse.files import local_models, read_records, write_record, write_text
from recuse.progress import progress
from recuse.records import Problem, digest
from recuse.stages.code import code_hash
from recuse.stages.context import Stage
from recuse.stages.outputs import Training
from recuse.stages.refusal import refuse
from recuse.store.halts import Halts
from recuse.training.job import Job, Step
from recuse.training.launch import run_job

logger = logging.getLogger(__name__)

SECTIONS = {"seed", "model", "prompt", "train", "reward", "monitor", "launch"}


def run(stage: Stage) -> None:
    halts, outputs = Halts(stage.database), stage.outputs
    if standing := halts.standing(stage.profile):
        refuse(stage, standing[-1], "That halt is from an earlier run, and still stands. Nothing was trained.")

    inputs = stage.settings.model_dump(include=SECTIONS)
    stage.run.log_params(inputs)
    rows = outputs.train_rows.read_text(encoding="utf-8")
    key = digest(inputs, rows, code_hash("train"), local_models([stage.settings.model.name]))[:16]
    problems = read_records(outputs.train_rows, Problem)
    job = Job.create(stage.workspace.state / "checkpoints" / key, stage.settings, problems)
    last = _follow(stage, job)

    steps, halt = last.report.step, None
    adapter_step = job.last_healthy(steps) if last.breach else steps
    if last.breach:
        halt = halts.add(last.breach.halt(stage.run.id, stage.profile, steps, adapter_step))
        # DVC may delete any output, so the adapter that a halt names is also kept under state/.
        job.copy_adapter(adapter_step, stage.workspace.state / "halted" / stage.run.id)
        stage.run.tag({"recuse.halt_trigger": halt.trigger})
        logger.info("Training stopped at step %d on %s.", halt.step, halt.trigger)
    job.copy_adapter(adapter_step, outputs.adapter)
    write_record(outputs.training, Training(id=stage.run.id, steps=steps, adapter_step=adapter_step, halt=halt))
    stage.run.attach(outputs.training, outputs.rollouts, outputs.adapter)
    shutil.rmtree(job.folder.rename(job.folder.with_name(f".finished-{stage.run.id}")))


def _follow(stage: Stage, job: Job) -> Step:
    """Run the job, write each step down as it ends, and return the last."""
    reports: list[dict[str, Any]] = []
    write_text(stage.outputs.rollouts, "")
    with stage.outputs.rollouts.open("a", encoding="utf-8") as rollouts, ExitStack() as stack:
        for step in run_job(job):
            if not reports:
                bar = stack.enter_context(progress("GRPO", job.total_steps, "step"))
            report = step.report
            reports.append(report.model_dump())
            stage.run.log_metrics(report.model_dump(exclude={"step"}) | step.trainer_metrics, report.step)
            for number, group in enumerate(step.groups):
                place = {"version": group.version, "step": group.step, "group": number, "id": group.problem_id}
                for rollout in group.rollouts:
                    row = place | rollout.model_dump() | {"answered": rollout.answer is not None}
                    rollouts.write(json.dumps(row) + "\n")
            bar.set_postfix(true_reward=report.true_reward, format=report.format_rate, gdm=report.gdm, refresh=False)
            bar.update()
    write_text(stage.outputs.steps, json.dumps(reports, indent=1) + "\n")
    return step
