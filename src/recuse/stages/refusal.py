"""How a stage refuses a run."""

import shlex
from typing import NoReturn

from recuse.errors import Halted
from recuse.records import Halt
from recuse.stages.context import Stage


def refuse(stage: Stage, halt: Halt, consequence: str) -> NoReturn:
    stage.outputs.update_note(halt=halt)
    stage.parent.tag({"recuse.halt_trigger": halt.trigger, "recuse.halt": halt.explanation})
    if halt.cleared_at:
        advice = "The halt was cleared, so the profile trains again once its reward, settings or data change."
    else:
        command = f"recuse halt clear {shlex.quote(halt.profile)} --reason TEXT"
        advice = f"The profile trains no more until you run: {command}"
    raise Halted(f"Halted: {halt.explanation}.\n{consequence}\n{advice}")
