"""The servers and remotes that the user has configured, and no others. Nothing is written to any."""

import os
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

import httpx
from sqlalchemy import URL, text

from recuse import versioning
from recuse.config import Settings
from recuse.config.providers import host_of
from recuse.doctor.checks import Check, attempt, failed, ok, warning
from recuse.doctor.machine import endpoints
from recuse.errors import RecuseError
from recuse.store.database import FILE, reading, require_no_server
from recuse.store.server import VARIABLE, address, server_engine, server_url
from recuse.workspace import Workspace

PATIENCE_SECONDS = 15
_REMOTE_SECRETS = {"secret_access_key", "session_token", "password", "token", "account_key", "sas_token"}


def servers(settings: Settings, workspace: Workspace | None) -> list[Check]:
    """All at once, since each server that is down may use up the whole patience."""
    checks: list[tuple[str, Callable[[], Check | str], str]] = [
        ("database", partial(_database, workspace), f"Check {VARIABLE}, or restore state/ from a backup."),
        ("MLflow", _mlflow, "Start the server, correct MLFLOW_TRACKING_URI and its credentials, or unset it."),
        ("Prefect", _prefect, "Start the server, correct PREFECT_API_URL and its credentials, or unset it."),
    ]
    urls = {f"{key}.base_url": endpoint.base_url for key, endpoint in endpoints(settings).items()}
    urls |= {f"judging.mcp_servers.{name}.url": server.url for name, server in settings.judging.mcp_servers.items()}
    checks += [
        (key, partial(_answers, url), f"Start the server, or correct {key}.") for key, url in urls.items() if url
    ]
    with ThreadPool(len(checks)) as pool:
        return pool.starmap(attempt, checks)


def _database(workspace: Workspace | None) -> Check | str:
    if url := server_url():
        if not _may_create_tables(url):
            return failed("database", f"the user may not create tables in {address(url)}", "Make it the owner.")
        return f"PostgreSQL at {address(url)}"
    if workspace:
        require_no_server(workspace.state)
    if not (workspace and (path := workspace.state / FILE).exists()):
        return "SQLite, made at first use"
    with closing(sqlite3.connect(path, timeout=PATIENCE_SECONDS)) as database:
        if (found := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise RecuseError(f"{path} is damaged: {found}")
    return f"SQLite at {path}"


def _may_create_tables(url: URL) -> bool:
    engine = server_engine(url)
    try:
        with reading(engine) as connection:
            return bool(connection.scalar(text("SELECT has_schema_privilege(current_schema(), 'CREATE')")))
    finally:
        engine.dispose()


def _mlflow() -> Check | str:
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return "state/mlflow.db"
    fix = "Run `mlflow server` on that store, and set MLFLOW_TRACKING_URI to its address."
    if not uri.startswith(("http://", "https://")):
        return warning("MLflow", f"{uri} is not a server that can be checked, and may keep artifacts in mlruns/", fix)
    user, password, token = (os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN"))
    login = f"{user}:{password}" if user and password else None
    _search(f"{uri.rstrip('/')}/api/2.0/mlflow/experiments/search", {"max_results": 1}, login, token)
    return uri


def _prefect() -> Check | str:
    if not (api := os.environ.get("PREFECT_API_URL")):
        return "embedded, with its database in state/prefect/"
    login, key = os.environ.get("PREFECT_API_AUTH_STRING"), os.environ.get("PREFECT_API_KEY")
    pools = _search(f"{api.rstrip('/')}/work_pools/filter", {}, login, key)
    if idle := [pool["name"] for pool in pools if pool["name"].startswith("recuse") and pool["status"] != "READY"]:
        return warning("Prefect", f"no worker takes runs from {', '.join(idle)}", f"prefect worker start -p {idle[0]}")
    return api


def _search(url: str, query: dict[str, Any], login: str | None, token: str | None) -> Any:
    """A request that needs the credentials, which a health check does not."""
    options: dict[str, Any] = {"headers": {"Authorization": f"Bearer {token}"}} if token else {}
    if login:
        options = {"auth": login.partition(":")[::2]}
    response = _request("POST", url, json=query, **options)
    if not response.is_success:
        raise RecuseError(f"{url} answered {response.status_code} {response.reason_phrase}")
    return response.json()


def _request(method: str, url: str, **options: Any) -> httpx.Response:
    try:
        return httpx.request(method, url, timeout=PATIENCE_SECONDS, trust_env=host_of(url) != "local", **options)
    except httpx.LocalProtocolError:  # its message quotes the header
        raise RecuseError(f"the token for {url} holds a character that no token has") from None
    except httpx.HTTPError as error:
        raise RecuseError(f"{url} does not answer: {error}") from None


def _answers(url: str) -> str:
    _request("OPTIONS", url)
    return f"{url} answers"


def remotes(workspace: Workspace) -> list[Check]:
    checks = []
    with versioning.repository(workspace, "read its configuration") as repo:
        for name, options in repo.config.load_one("repo")["remote"].items():
            if secrets := sorted(_REMOTE_SECRETS & options.keys()):
                fix = f"dvc remote modify --unset {name} {secrets[0]}; then set it with --local, and replace the key."
                checks.append(failed(f"remote {name}", f".dvc/config, which git tracks, holds {secrets[0]}", fix))
        for name, options in repo.config["remote"].items():
            fix = f"Check its address and credentials with `dvc remote modify --local {name}`. S3 needs the team extra."
            checks.append(attempt(f"remote {name}", partial(_remote, repo, name, options["url"]), fix))
        if repo.config["remote"] and not repo.config["core"].get("remote"):
            checks.append(warning("remotes", "none is the default, so no run pushes", "dvc remote default NAME"))
    return checks or [ok("remotes", "none, so results stay on this machine")]


def _remote(repo: Any, name: str, url: str) -> Check | str:
    remote = repo.cloud.get_remote(name)
    try:
        _in_time(lambda: remote.fs.ls(remote.path))
    except FileNotFoundError:
        return warning(f"remote {name}", f"there is nothing at {url}", "Check that it exists, and run `dvc push`.")
    return f"{url} can be read"


def _in_time(call: Callable[[], object]) -> None:
    """The drivers of DVC's remotes retry for minutes."""
    done: Future[object] = Future()

    def run() -> None:
        try:
            done.set_result(call())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        done.result(PATIENCE_SECONDS)
    except TimeoutError:
        raise RecuseError(f"no answer in {PATIENCE_SECONDS} seconds") from None
