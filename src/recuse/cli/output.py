"""Results on standard output, progress and errors on standard error, and the exit status."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from recuse.environment import prepare_environment
from recuse.errors import RecuseError
from recuse.redaction import redact

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Can be repeated.")
]


@dataclass
class Result:
    data: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    exit_status: int = 0


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def command(as_json: bool = False) -> Iterator[Result]:
    prepare_environment()
    logger = logging.getLogger("recuse")
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    result = Result()
    try:
        with redirect_stdout(sys.stderr):
            yield result
    except (RecuseError, OSError) as error:
        typer.echo(f"Error: {redact(str(error))}", err=True)
        status = error.exit_status if isinstance(error, RecuseError) else 1
        result = Result({"error": redact(str(error))}, exit_status=status)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    if as_json:
        typer.echo(json.dumps(result.data, allow_nan=False))
    elif result.text:
        typer.echo(result.text)
    raise typer.Exit(result.exit_status)
