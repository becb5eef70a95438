"""Calls a flow of the workspace, with a Prefect server behind it."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from recuse import servers
from recuse.errors import RecuseError
from recuse.workspace import Workspace


def load(workspace: Workspace, module: str, name: str) -> Any:
    sys.path.insert(0, str(workspace.root))
    return getattr(import_module(module), name)


@contextmanager
def reaching_prefect() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "Failed to reach API" in str(error):
            raise RecuseError("No Prefect server answers at PREFECT_API_URL. Start it, or unset that.") from error
        raise


def run_flow(workspace: Workspace, module: str, name: str, *arguments: Any, **options: Any) -> Any:
    """On the server at PREFECT_API_URL, or that of `recuse serve`, or one that lasts as long as this process."""
    # A failure comes back as an exception and is printed once. Prefect's server still gets the logs.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    server = None if os.environ.get("PREFECT_API_URL") else _own_server(workspace)
    flow = load(workspace, module, name)  # while the server starts
    if server:
        server.wait_until_ready()
    with reaching_prefect():
        return flow(*arguments, **options)


def _own_server(workspace: Workspace) -> servers.Server | None:
    if address := servers.served_at(workspace):
        servers.use_prefect_at(workspace, address)
        return None
    stack = ExitStack()
    atexit.register(stack.close)  # after Prefect's own handlers, which send the last logs
    return stack.enter_context(servers.prefect_server(workspace, servers.free_port(), temporary=True))
