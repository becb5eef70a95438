"""`recuse rank`, `agree` and `bias`."""

import typer

app = typer.Typer()
