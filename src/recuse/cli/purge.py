"""`recuse purge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.output import Json, command
from recuse.errors import BadInput
from recuse.terminal import aligned

if TYPE_CHECKING:
    from recuse.purge.plan import Plan


def purge(
    dataset: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a dataset from every local store, with its verdicts, its reviews and the adapters trained on it."""
    with command(as_json) as result:
        from recuse.purge.plan import Plan
        from recuse.workspace import Workspace

        workspace = Workspace.find()
        with workspace.lock():
            plan = Plan(workspace, dataset)
            removals, copies = [{"store": each.store, "what": each.what} for each in plan.removals], plan.unreachable()
            result.data = {"dataset": dataset, "purged": False, "removals": removals, "unreachable": copies, "left": []}
            if dry_run:
                result.text = _preview(dataset, plan, copies)
                return
            typer.echo(_preview(dataset, plan, copies), err=True)
            if not yes:
                _confirm(dataset)
            left = plan.carry_out()
        result.data |= {"purged": True, "left": list(map(str, left))}
        result.text = f"Purged {dataset}. Commit what has changed, and see to the copies that were named."
        if not plan.can_search:
            result.text += "\nNo passage of it was left to search for, so new or changed files were not checked."
        if left:
            listed = "".join(f"\n  {path}" for path in left)
            result.text += f"\nPassages of it are still in these files, which were left as they are:{listed}"
            result.exit_status = 1


def _preview(dataset: str, plan: "Plan", copies: list[str]) -> str:
    going = aligned(("", removal.store, removal.what) for removal in plan.removals) or "  nothing more"
    reach = ["It cannot reach:", *(f"  {copy}" for copy in copies)]
    return "\n".join([f"Purging {dataset} removes, for good:", going, "", *reach, ""])


def _confirm(dataset: str) -> None:
    try:
        answer = typer.prompt("Type the dataset's name to go on", default="", show_default=False, err=True)
    except typer.Abort:
        answer = ""
    if answer.strip() != dataset:
        raise BadInput("Nothing was removed. Type the dataset's name, or pass --yes in a script.")
