"""The folders of trainings that have not ended. Any may be resumed by its own inputs, so none is removed."""

from contextlib import suppress
from pathlib import Path

from recuse.records import Value
from recuse.training.history import Checkpoints


class Unfinished(Value):
    folder: Path
    step: int
    """That of its last checkpoint."""
    megabytes: int

    def __str__(self) -> str:
        return f"{self.folder} holds an unfinished training, saved at step {self.step}, in {self.megabytes:,} MB."


def unfinished(jobs: Path) -> list[Unfinished]:
    return [
        Unfinished(folder=folder, step=max(Checkpoints(folder).steps(), default=0), megabytes=_bytes(folder) // 10**6)
        for folder in sorted(jobs.glob("*/"))
    ]


def _bytes(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError):  # a run at work prunes its checkpoints
        for path in folder.rglob("*"):
            total += path.stat().st_size
    return total
