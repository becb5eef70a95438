"""`recuse serve`."""

import os
import signal
import threading
from contextlib import ExitStack, chdir, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recuse.cli.output import Json, Result, command

if TYPE_CHECKING:
    from recuse.servers import Server
    from recuse.workspace import Workspace

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(
    profiles: Annotated[list[str] | None, typer.Argument(metavar="[PROFILE]...", help="`default` if none.")] = None,
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    as_json: Json = False,
) -> None:
    """Run the pipeline, a board refresh and a judge audit on their schedules, with Prefect's and MLflow's UIs."""
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        for stop in _STOPS:
            stack.callback(signal.signal, stop, signal.signal(stop, signal.default_int_handler))
        try:
            with command(as_json) as result:  # prints the addresses as it ends
                deployments, own = _start(stack, profiles, (prefect_port, mlflow_port), result)
        except typer.Exit as ended:
            if ended.exit_code:
                raise
        with command():
            for server in own:
                threading.Thread(target=_stop_after, args=[server], daemon=True).start()
            try:
                deployments.serve()
            finally:
                for stop in _STOPS:
                    signal.signal(stop, signal.SIG_IGN)
                for server in own:
                    server.check_alive()


def _stop_after(server: "Server") -> None:
    server.process.wait()
    if signal.getsignal(signal.SIGTERM) not in (signal.SIG_IGN, signal.SIG_DFL):
        signal.raise_signal(signal.SIGTERM)


def _start(
    stack: ExitStack, profiles: list[str] | None, ports: tuple[int, int], result: Result
) -> tuple[Any, list["Server"]]:
    from recuse.cli.flows import load, reaching_prefect
    from recuse.profiles import DEFAULT, load_settings
    from recuse.workspace import Workspace

    workspace = Workspace.find()
    operations = {name: load_settings(workspace.configs, name).operations for name in profiles or [DEFAULT]}
    stack.enter_context(chdir(workspace.root))
    own = _start_servers(stack, workspace, *ports)
    deployments = load(workspace, "flows.deployments", "Deployments")(operations)
    for server in own.values():
        server.wait_until_ready()
    with reaching_prefect():
        deployments.register(owns_server="prefect" in own)

    result.data = {name: own[name].address if name in own else None for name in ("prefect", "mlflow")}
    result.data["deployments"] = deployments.schedules
    lines = [
        f"Prefect:  {result.data['prefect'] or 'at PREFECT_API_URL'}",
        f"MLflow:   {result.data['mlflow'] or 'at MLFLOW_TRACKING_URI'}",
        *(f"{name:34}{when}" for name, when in deployments.schedules.items()),
    ]
    result.text = "\n".join([*lines, "Stop with Ctrl-C."])
    return deployments, list(own.values())


def _start_servers(
    stack: ExitStack, workspace: "Workspace", prefect_port: int, mlflow_port: int
) -> dict[str, "Server"]:
    """Those that the environment does not name."""
    from recuse import servers

    own = {}
    if not os.environ.get("PREFECT_API_URL"):
        port = stack.enter_context(servers.serving(workspace, prefect_port))
        own["prefect"] = stack.enter_context(servers.prefect_server(workspace, port))
    from recuse.tracking import Tracker

    Tracker(workspace)  # the UI would create the store without its lock
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        own["mlflow"] = stack.enter_context(servers.mlflow_ui(workspace, servers.free_port(mlflow_port)))
    return own
