"""The `recuse` command."""

from pathlib import Path
from typing import Annotated

import typer

from recuse.cli import citations, data, doctor, guard, halts, judging, pipeline, purge, ranking, review, serve, study
from recuse.cli.output import Json, command

app = typer.Typer(
    help="Post-train legal language models, halt reward hacking, and rank with disinterested judges.",
    epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 halted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")], as_json: Json = False) -> None:
    """Make a workspace, with the profiles and the starter set."""
    with command(as_json) as result:
        from recuse.scaffold import create_workspace

        root = create_workspace(folder).root
        result.data = {"workspace": str(root)}
        result.text = f"Made a workspace in {root}. Commit its files there, then start with `recuse run`."


app.command()(pipeline.run)
app.command()(serve.serve)
app.command()(halts.status)
app.command()(pipeline.stage)
app.command()(doctor.doctor)
app.command()(purge.purge)
for commands in (guard, citations, judging, ranking, review, study):
    app.add_typer(commands.app)
app.add_typer(data.app, name="data")
app.add_typer(halts.app, name="halt")
