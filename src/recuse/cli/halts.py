"""`recuse status` and `recuse halt`."""

import getpass
from typing import Annotated

import typer

from recuse.cli.output import Json, command
from recuse.errors import BadInput

app = typer.Typer(help="Clear a halt.", no_args_is_help=True)


def status(as_json: Json = False) -> None:
    """Show the halts that stand, each profile's published board, and what was left unfinished."""
    with command(as_json) as result:
        from recuse.stages.handover import is_held
        from recuse.stages.outputs import Outputs
        from recuse.store.database import open_database
        from recuse.store.halts import Halts
        from recuse.training.unfinished import unfinished
        from recuse.workspace import Workspace

        workspace = Workspace.find()
        state, note, left = workspace.state, Outputs(workspace).read_note(), unfinished(workspace.jobs)
        failure = note.message if note.status == "failed" else None
        halts = Halts(open_database(state))
        standing, cleared = halts.standing(), halts.cleared()
        pages = {page.parents[1].name: str(page) for page in sorted(state.glob("published/*/latest/index.html"))}
        result.data = {
            "halts": [halt.model_dump(mode="json") for halt in standing],
            "cleared": [halt.model_dump(mode="json") for halt in cleared],
            "published": pages,
            "unfinished": [each.model_dump(mode="json") for each in left],
            "failure": failure,
            "busy": is_held(workspace.lock_file),
        }
        kept = {h: f"\n  Last healthy checkpoint: {h.checkpoint}" * bool(h.checkpoint) for h in standing + cleared}
        lines = [
            f"{h.profile} is halted since {h.created_at:%Y-%m-%d %H:%M} UTC: {h.explanation}.{kept[h]}"
            for h in standing
        ]
        lines = lines or ["No halt stands."]
        lines += [
            f"{h.profile}: a {h.trigger} halt was cleared by {h.cleared_by}: {h.cleared_because}{kept[h]}"
            for h in cleared
        ]
        lines += [f"{profile} published {page}" for profile, page in pages.items()]
        lines += [*map(str, left), *[f"The last run failed: {failure}"] * bool(failure)]
        result.text = "\n".join([*lines, *["A command is at work in this workspace now."] * result.data["busy"]])


@app.command()
def clear(
    reason: Annotated[str, typer.Option(help="Why it is safe to train again. Kept with the halt.")],
    profile: Annotated[str | None, typer.Argument(help="Needed when several profiles are halted.")] = None,
    as_json: Json = False,
) -> None:
    """Let a profile train again. The run that was halted can still never be published."""
    with command(as_json) as result:
        from recuse.store.database import open_database
        from recuse.store.halts import Halts
        from recuse.workspace import Workspace

        if not reason.strip():
            raise BadInput("--reason is empty. Say why it is safe to train again.")
        halts = Halts(open_database(Workspace.find().state))
        halted = sorted({halt.profile for halt in halts.standing()})
        if not halted:
            raise BadInput("No halt stands.")
        if profile is None and len(halted) == 1:
            profile = halted[0]
        if profile is None or profile not in halted:
            raise BadInput(f"Name one of the halted profiles: {', '.join(halted)}.")
        cleared = halts.clear(profile, getpass.getuser(), reason.strip())
        result.data = {"halts": [halt.model_dump(mode="json") for halt in cleared]}
        result.text = f"{profile} may train again. The run that was halted stays unpublished."
        if checkpoint := cleared[-1].checkpoint:
            result.text += f"\nTo go on from its last healthy checkpoint, add: --set train.init_from={checkpoint}"
