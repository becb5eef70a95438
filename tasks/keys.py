"""Keys come from Prefect's secrets, and must not go back to its server in a log or a run's state."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.blocks.system import Secret

from recuse.config.operations import OperationsSettings
from recuse.errors import BadInput, RecuseError
from recuse.redaction import read_secret, redact


def load_keys(operations: OperationsSettings) -> None:
    """The environment comes first."""
    for variable, name in operations.secrets.items():
        if not read_secret(variable):
            try:
                secret: Any = Secret.load(name)
            except ValueError:
                # The name is left out, in case it is the key itself.
                raise BadInput(f"operations.secrets.{variable}: Prefect has no secret of that name.") from None
            os.environ[variable] = str(secret.get())


@contextmanager
def hiding_keys() -> Iterator[None]:
    """For each task, since Prefect stores an error's text as it leaves the task."""
    for handler in logging.getLogger("recuse").handlers:
        handler.addFilter(_redact)
    try:
        yield
    except RecuseError as error:
        error.args = (redact(str(error)),)
        raise
    except Exception as error:
        if (message := redact(str(error))) == str(error):
            raise
        raise RecuseError(f"{type(error).__name__}: {message}") from error


def _redact(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    if record.exc_info:  # a formatter prints this text in place of the traceback
        record.exc_text = redact(logging.Formatter().formatException(record.exc_info))
    return True
