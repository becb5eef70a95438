"""`recuse check-reward`, `monitor` and `audit`."""

import typer

app = typer.Typer()
