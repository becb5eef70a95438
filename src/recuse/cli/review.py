"""`recuse review` and `tune`."""

import typer

app = typer.Typer()
