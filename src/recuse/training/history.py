"""What a run leaves on disk to resume from or go back to: a log of its steps, and its checkpoints."""

import shutil
from collections.abc import Callable, Collection
from pathlib import Path


def rewind_log(path: Path, step: int, step_of: Callable[[bytes], int]) -> None:
    """Cut off the lines after `step`, and a last one that was half written."""
    with path.open("a+b") as log:
        log.seek(0)
        log.truncate(sum(len(line) for line in log if line.endswith(b"\n") and step_of(line) <= step))


class Checkpoints:
    """A folder of them, named as a trainer names them. Step 0 is the start, which is not among them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step}"

    def steps(self) -> list[int]:
        endings = (path.name.removeprefix("checkpoint-") for path in self.folder.glob("checkpoint-*"))
        return sorted(map(int, filter(str.isdecimal, endings)))

    def latest_by(self, step: int | None) -> int:
        """The step of the latest that is no later than `step`, or else 0."""
        return max((saved for saved in self.steps() if saved <= (step or 0)), default=0)

    def prune(self, since: int, kept: Collection[int] = ()) -> None:
        """Delete all but `kept` and those that a run needs to go back to any step from `since` on."""
        oldest = self.latest_by(since)
        for step in self.steps():
            if step < oldest and step not in kept:
                shutil.rmtree(self.path(step))
