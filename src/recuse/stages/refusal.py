"""How a stage refuses a run, and what it keeps of it."""

import shlex
from pathlib import Path
from typing import NoReturn

from recuse.adapters import copy_adapter
from recuse.errors import Halted
from recuse.records import Halt
from recuse.stages.context import Stage


def keep_adapter(stage: Stage, halt: Halt, adapter: Path) -> Halt:
    """DVC may delete any output, so the adapter that a halt names is kept under state/."""
    folder = stage.workspace.halted / halt.training_id
    copy_adapter(adapter, folder)
    return halt.model_copy(update={"checkpoint": str(folder.relative_to(stage.workspace.state.parent))})


def refuse(stage: Stage, halt: Halt, consequence: str) -> NoReturn:
    stage.outputs.update_note(halt=halt)
    stage.parent.tag({"recuse.halt_trigger": halt.trigger, "recuse.halt": halt.explanation})
    profile = shlex.quote(halt.profile)
    if halt.cleared_at:
        advice = ["The halt was cleared, so the profile trains again once its reward, settings or data change."]
    else:
        advice = [f"The profile trains no more until you run: recuse halt clear {profile} --reason TEXT"]
    if halt.checkpoint:
        advice.append(
            f"To go on from the last healthy checkpoint (step {halt.last_healthy_step}), change the reward and run: "
            f"recuse run {profile} --set train.init_from={halt.checkpoint}"
        )
    raise Halted("\n".join([f"Halted: {halt.explanation}.", consequence, *advice]))
