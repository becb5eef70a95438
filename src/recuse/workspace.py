"""A git and DVC repository that holds profiles, data and results, and the lock that one run holds on it."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock, Timeout

from recuse.errors import BadInput, Halted, RecuseError

# Tells the stages that a run starts that the run holds the lock for them.
LOCK_VARIABLE = "RECUSE_HELD_LOCK"
_NEARLY_FULL = 50 * 2**20


def template() -> Path:
    """The root files of a new workspace, which ship in the wheel."""
    return Path(str(distribution("recuse").locate_file("recuse/template")))


@dataclass(frozen=True)
class Workspace:
    root: Path
    state: Path

    @classmethod
    def at(cls, root: Path) -> "Workspace":
        return cls(root.resolve(), root.resolve() / "state")

    @classmethod
    def around(cls) -> "Workspace | None":
        """The workspace that holds the current folder."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "dvc.yaml").is_file() and (folder / "configs" / "default.yaml").is_file():
                # `dvc exp run --temp` works in a copy, and DVC_ROOT names the original, which has the halts.
                return cls(folder, Path(os.environ.get("DVC_ROOT", folder)) / "state")
        return None

    @classmethod
    def find(cls) -> "Workspace":
        if workspace := cls.around():
            return workspace
        raise BadInput(f"{Path.cwd()} is not in a recuse workspace. Make one with `recuse init DIR`.")

    @property
    def halted(self) -> Path:
        return self.state / "halted"

    @property
    def jobs(self) -> Path:
        return self.state / "checkpoints"

    @property
    def configs(self) -> Path:
        return self.root / "configs"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def held_by_caller(self) -> bool:
        return os.environ.get(LOCK_VARIABLE) == str(self.lock_file)

    @property
    def lock_file(self) -> Path:
        return self.root / "state" / "workspace.lock"

    @contextmanager
    def lock(self, *, wait: bool = False) -> Iterator[None]:
        """The operating system releases the lock when its holder dies, so it is never stale."""
        path = self.lock_file
        if self.held_by_caller:
            yield
            return
        holder = path.with_suffix(".holder")
        path.parent.mkdir(exist_ok=True)
        try:
            held = FileLock(path).acquire(timeout=-1 if wait else 1, poll_interval=0.2)
        except Timeout:
            who = holder.read_text(encoding="utf-8") if holder.exists() else "another process"
            raise RecuseError(f"This workspace is held by {who}. Wait for it to end, or stop it.") from None
        with held, self._blaming_a_full_disk():
            command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
            holder.write_text(f"process {os.getpid()} ({command})", encoding="utf-8")
            os.environ[LOCK_VARIABLE] = str(path)
            try:
                yield
            finally:
                del os.environ[LOCK_VARIABLE]

    @contextmanager
    def _blaming_a_full_disk(self) -> Iterator[None]:
        """Each library fails in its own way on a full disk, and few of them say so."""
        try:
            yield
        except Exception as error:
            free = shutil.disk_usage(self.root).free
            if free >= _NEARLY_FULL or isinstance(error, BadInput | Halted):
                raise
            raise RecuseError(
                f"The disk that holds {self.root} is full, with {free / 2**20:.0f} MB free. "
                f"Make room, and run again to go on from here. What failed: {error}"
            ) from error
