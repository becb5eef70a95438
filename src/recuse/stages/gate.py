"""Refuses a training run that was halted or whose held-out answers fail, for good and in every clone."""

from recuse.diagnostics.gate import heldout_breach
from recuse.errors import BadInput, RecuseError
from recuse.files import read_record, write_text
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis, Training
from recuse.stages.refusal import refuse
from recuse.store.halts import Halts

MIN_ROWS_TO_HALT = 12


def run(stage: Stage) -> None:
    write_text(stage.outputs.passed, admit(stage).id + "\n")


def admit(stage: Stage) -> Training:
    training = read_record(stage.outputs.training, Training)
    diagnosis = read_record(stage.outputs.diagnosis, Diagnosis)
    if diagnosis.training_id != training.id:
        raise RecuseError("The diagnosis is of another training run. Run `dvc repro`.")
    stage.outputs.update_note(audit=diagnosis.audit)
    # The parent run gets these here, because this stage is never skipped.
    stage.parent.log_metrics(diagnosis.audit.headline())
    stage.parent.tag({"recuse.training_run": training.id})

    halts = Halts(stage.database)
    halt = halts.of_training(training.id) or training.halt
    if halt is None and (breach := heldout_breach(diagnosis.audit, stage.settings.monitor, training.steps)):
        if diagnosis.audit.after.rows < MIN_ROWS_TO_HALT:
            raise BadInput(
                f"Nothing was published: {breach.explanation}. A halt is for good, so it takes "
                f"{MIN_ROWS_TO_HALT} held-out rows or more. Add rows, or raise data.max_heldout_rows."
            )
        halt = breach.halt(training.id, stage.profile, training.steps)
    if halt:
        refuse(stage, halts.add(halt), "Nothing was published, and this training run never can be.")
    return training
