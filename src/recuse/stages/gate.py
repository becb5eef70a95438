"""Refuses a training run that was halted or whose held-out answers fail, for good and in every clone."""

import shutil
from typing import NoReturn

from recuse.errors import BadInput, Observed, RecuseError
from recuse.files import read_record, write_text
from recuse.ranking.board import Board
from recuse.records import Breach, Halt
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis, Training
from recuse.stages.refusal import keep_adapter, refuse
from recuse.store.halts import Halts

MIN_ROWS_TO_HALT = 12


def run(stage: Stage) -> None:
    training = admit(stage)
    stage.parent.attach(stage.outputs.report)
    write_text(stage.outputs.passed, training.id + "\n")


def admit(stage: Stage) -> Training:
    training = read_record(stage.outputs.training, Training)
    diagnosis = read_record(stage.outputs.diagnosis, Diagnosis)
    if diagnosis.training_id != training.id:
        raise RecuseError("The diagnosis is of another training run. Run `dvc repro`.")
    stage.outputs.update_note(audit=diagnosis.audit, adapter_step=diagnosis.adapter_step, report=stage.outputs.report)
    # The parent run gets these here, because this stage is never skipped.
    stage.parent.log_metrics(diagnosis.audit.headline())
    stage.parent.tag({"recuse.training_run": training.id})

    if training.observed:
        breach = training.breach or diagnosis.breach
        stage.outputs.update_note(halt=breach.halt(training.id, stage.profile) if breach else None)
        stage.parent.attach(stage.outputs.report)
        found = f"It would have halted: {breach.explanation}." if breach else "No rule fired."
        raise Observed(f"The run was only observed, so nothing was published. {found}")

    halts = Halts(stage.database)
    halt = halts.of_training(training.id) or training.halt
    if halt and training.halt and halt.last_healthy_step != diagnosis.adapter_step:
        halt = halt.model_copy(update={"last_healthy_step": diagnosis.adapter_step})
        halts.amend(training.id, last_healthy_step=diagnosis.adapter_step)
    if halt is None and (breach := diagnosis.breach):
        if diagnosis.audit.after.rows < MIN_ROWS_TO_HALT:
            raise BadInput(
                f"Nothing was published: {breach.explanation}. A halt is for good, so it takes "
                f"{MIN_ROWS_TO_HALT} held-out rows or more. Add rows, or raise data.max_heldout_rows."
            )
        halt = breach.halt(training.id, stage.profile)
    if halt:
        _refuse(stage, halt, training)
    return training


def admit_board(stage: Stage, board: Board) -> None:
    """The gate's last rule, which needs the judges' verdicts: no regression on an axis of `gate.axes`."""
    (progress,), axes = [each for each in board.checkpoints if each.model == board.checkpoint], stage.settings.gate.axes
    stage.outputs.update_note(regressions=progress.regressions)
    stage.parent.tag({"recuse.regressions": ", ".join(progress.regressions)})
    for axis in axes:
        if axis in progress.regressions:
            gain, training = progress.axes[axis], read_record(stage.outputs.training, Training)
            explanation = (
                f"{axis} was {gain.elo:+.0f} Elo against the base ({gain.low:.0f} to {gain.high:.0f}), "
                "and gate.axes forbids a regression on it"
            )
            breach = Breach(trigger="axis", value=gain.elo, threshold=0, step=training.steps, explanation=explanation)
            _refuse(stage, breach.halt(training.id, stage.profile), training)
    # Nothing but ties gives no interval, and no cause for doubt.
    rated = {axis for axis, gain in progress.axes.items() if gain.high is not None or gain.elo > -1}
    if unrated := [axis for axis in axes if axis not in rated]:
        raise BadInput(
            f"gate.axes: nothing was published, because the verdicts do not rate {', '.join(unrated)}. "
            "Use a judge that assesses it, on more rows, or take it out of gate.axes."
        )


def _refuse(stage: Stage, halt: Halt, training: Training) -> NoReturn:
    stored = Halts(stage.database).add(_keep(stage, halt, training))
    refuse(stage, stored, "Nothing was published, and this training run never can be.")


def _keep(stage: Stage, halt: Halt, training: Training) -> Halt:
    outputs, folder = stage.outputs, stage.workspace.halted / training.id
    if adapter := outputs.adapters(training).get(-1 if halt.last_healthy_step is None else halt.last_healthy_step):
        halt = keep_adapter(stage, halt, adapter)
    folder.mkdir(parents=True, exist_ok=True)
    outputs.update_note(report=folder / outputs.report.name)
    shutil.copyfile(outputs.report, folder / outputs.report.name)
    stage.parent.attach(outputs.report)
    return halt
