"""Child processes that do not outlive a failure or an interruption."""

import os
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psutil


@contextmanager
def child_process(command: list[str], variables: Mapping[str, str], **options: Any) -> Iterator[Any]:
    """The child finds this environment's programs first, activated or not. It prints to standard error."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    with psutil.Popen(command, env={**os.environ, "PATH": path, **variables}, **{"stdout": 2, **options}) as process:
        try:
            yield process
        except BaseException:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        member.terminate()
            raise
