"""How a run ended, for those who were not watching. Nothing here quotes a document or a response."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from recuse.data.catalog import Catalog
from recuse.errors import BadInput
from recuse.records import Halt
from recuse.stages.outputs import Outputs, RunNote
from recuse.store.database import open_database
from recuse.store.halts import Halts
from recuse.workspace import Workspace

Name = Literal["Published", "Unchanged", "Halted", "Observed", "Held", "Skipped", "Passed", "Flagged"]
HEADLINES = {"published": "Published.", "unchanged": "Unchanged: this board is already published."}
_SCORES = ("accuracy", "balanced_accuracy", "rubric_score", "format_rate", "truncation_rate")


@dataclass(frozen=True)
class Ending:
    name: Name
    message: str
    details: Sequence[str] = ()
    """Blocks of Markdown."""
    facts: dict[str, Any] = field(default_factory=dict)
    needs_attention: bool = False

    @property
    def report(self) -> str:
        return "\n\n".join([_verbatim(self.message), *self.details])


NOTHING_PUBLISHED = Ending("Skipped", "The profile has published no board yet.")


def _verbatim(text: str) -> str:
    return "\n\n".join(map(_escaped, text.splitlines()))


def _escaped(text: str) -> str:
    return "".join(f"\\{character}" if character in "\\`*_[]<>|#&~" else character for character in text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else _escaped(str(value))

    lines = [[*map(cell, header)], ["---"] * len(header), *([*map(cell, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _halt_table(halt: Halt) -> str:
    names = ["trigger", "value", "threshold", "step", "last_healthy_step"]
    return table([name.replace("_", " ") for name in names], [[getattr(halt, name) for name in names]])


def held(workspace: Workspace, profile: str) -> Ending | None:
    if not (standing := Halts(open_database(workspace.state)).standing(profile)):
        return None
    halt = standing[-1]
    message = (
        f"Nothing was started: a halt stands since {halt.created_at:%Y-%m-%d %H:%M} UTC, because {halt.explanation}.\n"
        f"Fix the cause, then run: recuse halt clear {shlex.quote(profile)} --reason TEXT"
    )
    return Ending("Held", message, [_halt_table(halt)], {"halt": halt.model_dump(mode="json")})


def of_pipeline(workspace: Workspace) -> Ending:
    ending = of_pass(Outputs(workspace).read_note())
    # Not in the message, which is sent to other services.
    return replace(ending, details=[*map(_verbatim, absent_sources(workspace)), *ending.details])


def absent_sources(workspace: Workspace) -> list[str]:
    try:
        return [
            f"The source of {name} is missing, so its changes are not seen." for name in Catalog(workspace).absent()
        ]
    except BadInput:  # an edit made during the run is the next run's error
        return []


def of_pass(note: RunNote) -> Ending:
    details = [_halt_table(note.halt)] if note.halt else []
    if note.audit:
        before, after = note.audit.before.model_dump(), note.audit.after.model_dump()
        rows = [[name, before[name], after[name]] for name in _SCORES if after.get(name) is not None]
        details.append(table(["held-out", "before", f"after step {note.adapter_step}"], rows))
    places = {"Board": note.published, "Diagnostics": note.report, "MLflow run": note.run_id}
    details += [_verbatim(f"{name}: {place}") for name, place in places.items() if place]
    names: dict[str, Name] = {"published": "Published", "unchanged": "Unchanged", "observed": "Observed"}
    return Ending(
        names.get(note.status, "Halted"),
        (note.message or HEADLINES[note.status]) + (f"\n{note.promotion.reason}" if note.promotion else ""),
        details,
        note.model_dump(mode="json", include={"run_id", "halt", "promotion"}),
        # A halt that was cleared refuses the same training on each run, and is no news.
        needs_attention=note.status == "halted" and not (note.halt and note.halt.cleared_at),
    )
