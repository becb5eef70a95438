"""`recuse study`."""

from typing import Annotated

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.terminal import aligned

app = typer.Typer()


@app.command()
def study(
    name: Annotated[str, typer.Argument(help="A file of configs/studies/, without .yaml.")],
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Train a grid of seeds and settings, and compare the runs."""
    with command(as_json) as result:
        from recuse.cli.flows import run_flow
        from recuse.diagnostics.comparison import table
        from recuse.profiles import parse_overrides
        from recuse.stages.study import read_cells
        from recuse.workspace import Workspace

        workspace, overrides = Workspace.find(), parse_overrides(assignments or [])
        read_cells(workspace, name, overrides)  # a mistake should not wait for Prefect to start
        trials, page = run_flow(workspace, "flows.study", "study", name, overrides)
        runs = [t.model_dump(mode="json", exclude={"steps", "audit"}) | t.audit.headline() for t in trials]
        result.data = {"runs": runs, "report": str(page)}
        result.text = f"{aligned(table(trials))}\n\nReport: {page}"
