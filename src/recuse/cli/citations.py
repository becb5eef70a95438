"""`recuse cite`."""

import typer

app = typer.Typer()
