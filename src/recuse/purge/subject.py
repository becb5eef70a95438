"""The dataset that is being purged, and how what came of it is recognised."""

import json
import mmap
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from recuse.purge.sweep import passages_of
from recuse.records import digest

TASK_CHARACTERS = 200
_STRING = rb'"(?:[^"\\\n]|\\.)*"'
_ID_KEY = rb'"(?:problem_)?id": ?'
_ID_FIELD, _ENDS_IN_ID_KEY = re.compile(_ID_KEY + b"(" + _STRING + b")"), re.compile(_ID_KEY + b"$")


class Removal(NamedTuple):
    store: str
    what: str
    apply: Callable[[], object]


@dataclass
class Contents:
    ids: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    """Hashes of documents, and of the instructions of problems that have none."""
    tasks: set[str] = field(default_factory=set)
    """How instructions start."""
    passages: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, files: Iterable[Path]) -> "Contents":
        """Reads problems, shared documents and recorded responses alike, and passes over a damaged line."""
        contents = cls()
        for path in files:
            with path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, LookupError, TypeError):
                        contents._add(json.loads(line))
        return contents

    def _add(self, row: dict[str, Any]) -> None:
        texts = [row["text"]] if "text" in row else [document["text"] for document in row.get("documents", ())]
        if "id" in row:
            self.ids.add(row["id"])
            self.tasks.add(row["instructions"][:TASK_CHARACTERS])
            texts = texts or [row["instructions"]]
        self.texts.update(map(digest, texts))
        for text in [*texts, *row.get("rubric", ()), *row.get("reference", ()), row.get("model_answer") or ""]:
            self.passages.update(passages_of(text))


@dataclass
class Subject:
    name: str
    own: Contents
    """Of every version that is on this machine."""
    others: Contents
    trainings: dict[str, bool] = field(default_factory=dict)
    """For each training run that there is a record of, whether it trained on the dataset."""
    reviewed: bool = False

    def __post_init__(self) -> None:
        starts = {json.dumps(f"{self.name}/", ensure_ascii=escaped)[:-1].encode() for escaped in (True, False)}
        self._named = [re.compile(re.escape(start) + _STRING[1:]) for start in starts]
        self._unnamed = {id_ for id_ in self.own.ids - self.others.ids if not id_.startswith(f"{self.name}/")}

    def owns(self, problem_id: str) -> bool:
        """recuse starts each problem's id with its dataset's name."""
        named = problem_id.startswith(f"{self.name}/") and problem_id not in self.others.ids
        return named or problem_id in self._unnamed

    def adopt(self, problem_id: str) -> None:
        """A problem that was judged from the dataset's source files has an id of its own."""
        if not self.owns(problem_id):
            self._unnamed.add(problem_id)

    def note_training(self, training_id: str, used: bool) -> None:
        self.trainings[training_id] = used or self.trainings.get(training_id, False)

    def is_in(self, content: bytes | mmap.mmap) -> bool:
        """Whether JSON holds a record about one of the dataset's problems. A model or a file can have a like name."""
        for found in (found for pattern in self._named for found in pattern.finditer(content)):
            value, is_id = (
                _decoded(found[0]),
                _ENDS_IN_ID_KEY.search(content[max(0, found.start() - 16) : found.start()]),
            )
            if self.owns(value) and (is_id or value in self.own.ids):
                return True
        return bool(self._unnamed) and any(_decoded(found[1]) in self._unnamed for found in _ID_FIELD.finditer(content))

    def is_under(self, path: Path) -> bool:
        for file in files_under(path):
            if file.stat().st_size:
                with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    if self.is_in(content):
                        return True
        return False


def _decoded(string: bytes) -> str:
    try:
        return str(json.loads(string))
    except ValueError:
        return ""


def files_under(path: Path) -> Iterator[Path]:
    return (each for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file())


def remove(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def dataset_of(path: PurePath) -> str:
    """The dataset that a file of `data/` belongs to. The path starts there."""
    return path.parts[1] if path.parts[0] == "documents" and len(path.parts) > 2 else path.name.removesuffix(".jsonl")


def counted(**counts: int) -> str:
    """`counted(verdict=2, stored_call=1, review=0)` is `2 verdicts, 1 stored call`."""
    return ", ".join(f"{n:,} {name.replace('_', ' ')}{'s' * (n != 1)}" for name, n in counts.items() if n)
