"""`recuse compare` and `judge`."""

import typer

app = typer.Typer()
