"""DVC and git."""

import hashlib
import logging
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml

from recuse.errors import RecuseError
from recuse.files import write_text
from recuse.redaction import redact
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)


@contextmanager
def repository(workspace: Workspace, doing: str) -> Iterator[Any]:
    from dvc.repo import Repo
    from dvc.utils.serialize import _common, _yaml

    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with (
            redirect_stdout(sys.stderr),
            patch.object(_common, "_dump_data", _dump_whole),
            patch.object(_yaml, "_dump_data", _dump_whole),
            Repo(str(workspace.root)) as repo,
        ):
            repo.scm_context.quiet = True
            _drop_torn_lock(repo)
            yield repo
    except RecuseError:
        raise
    except Exception as error:  # each remote's driver has its own kinds
        raise RecuseError(redact(f"DVC could not {doing}: {error}")) from error


def _dump_whole(path: str, data: Any, dumper: Callable[..., None], fs: Any = None, **options: Any) -> None:
    """DVC rewrites `dvc.lock` and `data.dvc` in place, so a kill or a full disk would leave half of one."""
    dumper(data, text := StringIO(), **options)
    write_text(Path(path), text.getvalue())


def _drop_torn_lock(repo: Any) -> None:
    """DVC's list of the paths in use is also written in place, and an empty one stops every command."""
    path = Path(repo.tmp_dir, "rwlock")
    if path.exists() and not path.stat().st_size:
        with repo.lock:  # which a live writer holds
            if not path.stat().st_size:
                path.unlink()


def _has_remote(repo: Any) -> bool:
    return bool(repo.config["core"].get("remote"))


def data_hash(workspace: Workspace) -> str | None:
    pointer = workspace.root / "data.dvc"
    return yaml.safe_load(pointer.read_bytes())["outs"][0]["md5"] if pointer.exists() else None


def git_commit(workspace: Workspace) -> str | None:
    found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=workspace.root, capture_output=True, text=True)
    return found.stdout.strip() if found.returncode == 0 else None


def restore_data(workspace: Workspace) -> None:
    """Bring `data/` to the version in `data.dvc`, when git has moved that pointer or the folder is missing.

    DVC's checkout overwrites edited files without asking, so it runs only when none would be lost.
    """
    from dvc.exceptions import CheckoutError

    wanted, seen = data_hash(workspace), workspace.state / "data-version"
    files = [path for path in workspace.data.rglob("*") if path.is_file()]
    if wanted is None or (files and seen.exists() and seen.read_text(encoding="utf-8") == wanted):
        return
    target = [str(workspace.root / "data.dvc")]
    with repository(workspace, "restore data/") as repo:
        if files and not repo.status(target):
            return
        for path in files:
            if not repo.cache.local.exists(hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()):
                raise RecuseError(
                    f"data.dvc names another version of the data, and {path} has changes that are in no version. "
                    "Keep them with `dvc add data`, or drop them with `dvc checkout --force data.dvc`."
                )
        if _has_remote(repo):
            repo.fetch(target)
        with suppress(CheckoutError):  # the caller rebuilds what it can from the sources
            repo.checkout(target)


def commit_data(workspace: Workspace) -> None:
    with repository(workspace, "add data/") as repo:
        repo.add(str(workspace.data))
    write_text(workspace.state / "data-version", str(data_hash(workspace)))


def push(workspace: Workspace) -> None:
    with repository(workspace, "push to its remote") as repo:
        if _has_remote(repo):
            logger.info("Pushed %d files to the DVC remote.", repo.push(run_cache=True))


def reproduce(workspace: Workspace, name: str, run: Callable[[], None]) -> None:
    """Has DVC bring one stage up to date. Where DVC would start `recuse stage NAME`, it calls `run` instead.

    That saves each stage the seconds that its libraries take to load. A command that the user changed is started.
    """
    from dvc.exceptions import ReproductionError
    from dvc.stage import run as running

    start, ran = running.cmd_run, []

    def run_here(stage: Any, **options: Any) -> None:
        ran.append(name)
        if re.fullmatch(rf"(PATH=\S+ )?recuse stage {name}", str(stage.cmd)):
            run()
        else:
            start(stage, **options)

    with (
        repository(workspace, f"reproduce {name}") as repo,
        chdir(workspace.root),
        patch.object(running, "cmd_run", run_here),
    ):
        try:
            changed = repo.reproduce(name, single_item=True)
        except ReproductionError as error:
            raise error.__cause__ or error from None
    if not ran:
        logger.info("%s: %s", name, "restored from the cache" if changed else "unchanged")
