"""Prefect's server and MLflow's UI on loopback, as processes that end when the one that started them does."""

import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from filelock import FileLock, Timeout

from recuse.environment import prepare_environment
from recuse.errors import BadInput, RecuseError
from recuse.files import write_text
from recuse.workspace import Workspace

HOST = "127.0.0.1"
STARTUP_TIMEOUT = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    health: str
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RecuseError(f"{self.name}'s server stopped with status {self.process.returncode}. See {self.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + float(os.environ.get(STARTUP_TIMEOUT, 180))
        while not self._answers():
            self.check_alive()
            if time.monotonic() > deadline:
                raise RecuseError(f"{self.name}'s server did not start in time. Raise {STARTUP_TIMEOUT}.")
            time.sleep(0.1)

    def _answers(self) -> bool:
        with suppress(OSError), closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
            connection.request("GET", self.health)
            return connection.getresponse().status == 200
        return False


def free_port(wanted: int = 0) -> int:
    """Any, for 0."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        advice = "Choose another with --prefect-port or --mlflow-port, where 0 takes any that is free."
        raise BadInput(f"Port {wanted} cannot be used: {os.strerror(error.errno or 0)}. {advice}") from error


@contextmanager
def _started(
    workspace: Workspace, name: str, port: int, health: str, command: list[str], variables: Mapping[str, str]
) -> Iterator[Server]:
    log = workspace.state / "logs" / f"{name.lower()}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", __name__, *command, "--host", HOST, "--port", str(port)]
    # In a session of its own, it outlasts a Ctrl-C for long enough to be told how the runs ended.
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**os.environ, **variables},
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Server(name, port, health, process, log)
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def use_prefect_at(workspace: Workspace, address: str) -> None:
    """Prefect reads these when it is imported."""
    os.environ["PREFECT_HOME"] = str(workspace.state / "prefect")
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST]))
    os.environ.update(no_proxy=direct, NO_PROXY=direct)


@contextmanager
def prefect_server(workspace: Workspace, port: int, *, temporary: bool = False) -> Iterator[Server]:
    """A temporary one records runs, and has no UI and no scheduler."""
    address, home = f"http://{HOST}:{port}", workspace.state / "prefect"
    use_prefect_at(workspace, address)
    variables = {
        # Prefect's default lets any web page in the user's browser start runs and read secrets.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address,
        # Kept in memory, a killed server's leases would hold their deployments for good.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    if temporary:
        variables |= {"PREFECT_SERVER_UI_ENABLED": "false", "PREFECT__SERVER_EPHEMERAL": "1"}
    command = ["uvicorn", "--factory", "prefect.server.api.server:create_app", "--log-level", "warning"]
    with _started(workspace, "Prefect", port, "/api/health", command, variables) as server:
        yield server


@contextmanager
def mlflow_ui(workspace: Workspace, port: int) -> Iterator[Server]:
    command = [
        "mlflow",
        "server",
        "--backend-store-uri",
        f"sqlite:///{workspace.state / 'mlflow.db'}",
        "--workers",
        "1",
    ]
    command += ["--artifacts-destination", str(workspace.state / "mlflow-artifacts")]
    # Under gunicorn MLflow serves its UI and API without the Assistant, which runs commands and has no switch.
    command += ["--gunicorn-opts", "--threads 8 --no-control-socket"]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with _started(workspace, "MLflow", port, "/health", command, variables) as server:
        yield server


@contextmanager
def serving(workspace: Workspace, wanted: int) -> Iterator[int]:
    """Takes a port for Prefect's server, and notes it for the workspace's other commands."""
    if other := served_at(workspace):
        raise RecuseError(f"This workspace is served already, at {other}.")
    port = free_port(wanted)
    write_text(workspace.state / "serve.address", f"http://{HOST}:{port}")
    with FileLock(workspace.state / "serve.lock"):
        yield port


def served_at(workspace: Workspace) -> str | None:
    try:
        with FileLock(workspace.state / "serve.lock", timeout=0):
            return None
    except Timeout:
        return (workspace.state / "serve.address").read_text(encoding="utf-8")


def _stop_with_parent() -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or is killed
    os.killpg(0, signal.SIGTERM)


if __name__ == "__main__":
    prepare_environment()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    sys.argv.pop(0)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
