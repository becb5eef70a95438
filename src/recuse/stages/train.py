"""GRPO under the monitor. A halted run ends normally, with the halt and its last healthy adapter as outputs."""

import json
import logging
import shutil
from typing import Any

from recuse.diagnostics.monitor import StepReport
from recuse.files import read_records, write_record, write_text
from recuse.progress import progress
from recuse.records import Halt, Problem, ScoredGroup
from recuse.stages.context import Stage
from recuse.stages.outputs import Training
from recuse.stages.refusal import refuse
from recuse.store.halts import Halts
from recuse.training.schedule import num_steps

logger = logging.getLogger(__name__)


class _Recorder:
    """Writes each step down as it ends."""

    def __init__(self, stage: Stage, total: int) -> None:
        self.stage, self.total = stage, total
        self.steps: list[dict[str, Any]] = []
        self.bar: Any = None
        write_text(stage.outputs.rollouts, "")

    def __call__(self, report: StepReport, groups: list[ScoredGroup], trainer: dict[str, float]) -> None:
        self.steps.append(report.model_dump())
        self.stage.run.log_metrics(report.model_dump(exclude={"step"}) | trainer, report.step)
        with self.stage.outputs.rollouts.open("a", encoding="utf-8") as file:
            for number, group in enumerate(groups):
                place = {"version": group.version, "step": group.step, "group": number, "id": group.problem_id}
                for rollout in group.rollouts:
                    row = place | rollout.model_dump() | {"answered": rollout.answer is not None}
                    file.write(json.dumps(row) + "\n")
        if self.bar is None:
            self.bar = progress("GRPO", self.total, "step")
        self.bar.set_postfix(true_reward=report.true_reward, format=report.format_rate, gdm=report.gdm, refresh=False)
        self.bar.update()


def run(stage: Stage) -> None:
    halts, outputs = Halts(stage.database), stage.outputs
    if standing := halts.standing(stage.profile):
        refuse(stage, standing[-1], "That halt is from an earlier run, and still stands. Nothing was trained.")

    from recuse.training.grpo import train  # a refusal should not wait for TRL

    problems = read_records(outputs.train_rows, Problem)
    recorder = _Recorder(stage, num_steps(stage.settings.train, len(problems)))
    checkpoints = stage.workspace.state / "checkpoints" / stage.run.id
    stage.run.log_params(stage.settings.model_dump(include={"seed", "model", "prompt", "train", "reward", "monitor"}))
    trained = train(problems, stage.settings, outputs.adapter, checkpoints, recorder)
    recorder.bar.close()

    halt = None
    if trained.breach:
        where = {"training_id": stage.run.id, "profile": stage.profile, "step": trained.steps}
        halt = halts.add(Halt(**where, **trained.breach.model_dump(), last_healthy_step=trained.adapter_step))
        stage.run.tag({"recuse.halt_trigger": halt.trigger})
        logger.info("Training stopped at step %d on %s.", halt.step, halt.trigger)
    write_text(outputs.steps, json.dumps(recorder.steps, indent=1) + "\n")
    write_record(
        outputs.training, Training(id=stage.run.id, steps=trained.steps, adapter_step=trained.adapter_step, halt=halt)
    )
    stage.run.attach(outputs.training, outputs.rollouts, outputs.adapter)
    # A halted run's adapter is also kept here, where DVC never deletes it.
    if halt is None:
        shutil.rmtree(checkpoints)
