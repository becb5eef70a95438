"""Keys, programs, devices and disk. Nothing here uses the network."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
from huggingface_hub import constants, try_to_load_from_cache

from recuse.config import Settings
from recuse.config.providers import Endpoint
from recuse.doctor.checks import Check, attempt, failed, ok, warning
from recuse.errors import BadInput
from recuse.hardware import device_names
from recuse.providers.clients import could_be_key, key_variable
from recuse.redaction import read_secret
from recuse.store.server import VARIABLE
from recuse.training.preflight import check_devices, check_memory
from recuse.workspace import Workspace

TOO_LITTLE_GB, LITTLE_GB = 1, 10
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smbfs", "lustre", "ceph", "gpfs", "beegfs")


def endpoints(settings: Settings) -> dict[str, Endpoint]:
    entries = {f"judges.{name}": entry for name, entry in settings.judges.items()}
    others = {f"contestants.{name}": entry for name, entry in settings.contestants.items()}
    return {key: entry for key, entry in (entries | others).items() if isinstance(entry, Endpoint)}


def keys(settings: Settings) -> Iterator[Check]:
    users: dict[str, list[str]] = {}
    for key, endpoint in endpoints(settings).items():
        if variable := key_variable(endpoint):
            users.setdefault(variable, []).append(key)
        elif endpoint.provider != "compatible":
            detail = f"{endpoint.provider} takes its cloud's own credentials, which only a call can test"
            yield warning(key, detail, "Run `recuse doctor --live`.")
    for name, server in settings.judging.mcp_servers.items():
        for variable in filter(None, [server.token_variable, *server.environment]):
            users.setdefault(variable, []).append(f"judging.mcp_servers.{name}")
    for variable, needed_by in users.items():
        yield _key(variable, ", ".join(needed_by), settings.operations.secrets.get(variable))
    if not users:
        yield ok("keys", "no variable needs to hold one")


def _key(variable: str, needed_by: str, block: str | None) -> Check:
    value = read_secret(variable)
    if could_be_key(value):
        return ok(variable, f"set, for {needed_by}")
    fix = f"export {variable}=KEY"
    if value:
        return failed(variable, "holds a line break or a character that no key has", fix)
    if block:
        return warning(variable, f"not set: flows take it from the block {block}, but other commands do not", fix)
    return failed(variable, f"not set, and needed by {needed_by}", fix)


def programs(settings: Settings) -> Iterator[Check]:
    wanted = ["git", *(["pdsh", "ssh"] if settings.launch.hostfile else [])]
    wanted += [server.command[0] for server in settings.judging.mcp_servers.values() if server.command]
    for name in dict.fromkeys(wanted):
        yield ok(name, path) if (path := shutil.which(name)) else failed(name, "is not on PATH", f"Install {name}.")


def devices(settings: Settings) -> Iterator[Check]:
    def present() -> str:
        check_devices(settings)
        return ", ".join(device_names())

    advice = "Run this where training runs. Check `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that torch is a CUDA build."
    yield attempt("devices", present, advice)
    yield attempt("memory", partial(_memory, settings), "Check model.name.")


def _memory(settings: Settings) -> Check:
    name, tokens = settings.model.name, settings.data.max_prompt_tokens
    if not (folder := Path(name)).is_dir():
        if not isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
            return warning("memory", f"not estimated, since {name} is not downloaded", "Run `recuse doctor --live`.")
        folder = Path(cached).parent
    local = settings.model.model_copy(update={"name": str(folder)})
    try:
        check_memory(settings.model_copy(update={"model": local}), tokens)
    except BadInput as error:
        return warning("memory", f"too little for a prompt of {tokens:,} tokens", str(error).replace(local.name, name))
    return ok("memory", f"enough for {name} with prompts of {tokens:,} tokens, by an estimate that errs low")


def disk(workspace: Workspace | None) -> Iterator[Check]:
    if workspace:
        yield _space("disk", workspace.state, "Free some space. `dvc gc --workspace` drops earlier outputs.")
        if _file_system(workspace.state) in _NETWORK_FILE_SYSTEMS and not os.environ.get(VARIABLE):
            detail = "state/ is on a network file system, where SQLite can be corrupted"
            yield warning("disk", detail, f"Set {VARIABLE}, MLFLOW_TRACKING_URI and PREFECT_API_URL.")
    yield _space("model cache", Path(constants.HF_HUB_CACHE), "Free some space, or set HF_HOME to a larger disk.")


def _space(name: str, folder: Path, fix: str) -> Check:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        return failed(name, f"{nearest} is not writable", "Change its owner or its permissions.")
    free = shutil.disk_usage(nearest).free / 1e9
    detail = f"{free:,.1f} GB free for {folder}"
    return ok(name, detail) if free >= LITTLE_GB else (failed if free < TOO_LITTLE_GB else warning)(name, detail, fix)


def _file_system(folder: Path) -> str:
    mounts = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    path = folder.resolve()
    return next((str(mounts[str(parent)]) for parent in (path, *path.parents) if str(parent) in mounts), "")
