"""Takes sources into `data/`, remembers them in `sources.yaml`, and keeps `data.dvc` up to date."""

import hashlib
import logging
import os
import re
from pathlib import Path
from typing import Literal

import yaml
from pydantic import ValidationError

from recuse import versioning
from recuse.data import legalbench
from recuse.data.datasets import STARTER, dataset_names, dataset_path
from recuse.data.questions import read_questions
from recuse.data.starter import starter_problems
from recuse.errors import BadInput
from recuse.files import write_records, write_text
from recuse.profiles import read_mapping
from recuse.records import Problem, Record, digest
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w.-]{0,99}")


class Source(Record):
    kind: Literal["legalbench", "table"]
    path: str | None = None
    """Relative to the workspace. LegalBench without one comes from the hub."""
    tasks: list[str] = []  # noqa: RUF012
    fingerprint: str | None = None
    """A hash of the files when they were last read."""


class Catalog:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._file = workspace.root / "sources.yaml"

    def sources(self) -> dict[str, Source]:
        sources = {}
        for name, entry in (read_mapping(self._file) if self._file.exists() else {}).items():
            try:
                sources[_checked(str(name))] = Source.model_validate(entry)
            except ValidationError as error:
                raise BadInput(f"{self._file}: the entry {name} is not valid: {error}") from error
        return sources

    def add(
        self, name: str, kind: Literal["legalbench", "table"], path: Path | None, tasks: list[str]
    ) -> list[Problem]:
        """Nothing changes unless the whole source is valid."""
        from recuse.data.validation import validate

        if _checked(name) == STARTER:
            raise BadInput(f"The name {STARTER} is taken by the starter set. Choose another with --name.")
        if path and path.resolve().is_relative_to(self.workspace.data):
            raise BadInput(f"{path} is in data/, where recuse writes its own copies. Move it out first.")
        relative = os.path.relpath(path.resolve(), self.workspace.root) if path else None
        source = Source(kind=kind, path=relative, tasks=tasks)
        with self.workspace.lock():
            sources = self.sources()
            if name in sources and (sources[name].kind, sources[name].path) != (kind, relative):
                raise BadInput(
                    f"The dataset {name} comes from {sources[name].path or 'the hub'}. "
                    f"Choose another name with --name, or run `recuse data remove {name}` first."
                )
            if name not in sources and dataset_path(self.workspace.data, name).exists():
                raise BadInput(f"data/{name}.jsonl exists already. Choose another name with --name.")
            problems = self._read(name, source)
            validate(problems, str(path or name))
            self._update(sources | {name: self._stamped(source)}, {name: problems})
        return problems

    def remove(self, name: str) -> None:
        with self.workspace.lock():
            sources = self.sources()
            added = sorted({*sources, *dataset_names(self.workspace.data)} - {STARTER})
            if name not in added:
                raise BadInput(f"No dataset called {name} was added. Added: {', '.join(added) or 'none'}.")
            sources.pop(name, None)
            self._update(sources, {name: None})

    def sync(self) -> None:
        """Pull the data, take in each source that has changed, and version the result."""
        with self.workspace.lock():
            self._update(self.sources(), {}, refresh=True)

    def _update(
        self, sources: dict[str, Source], changes: dict[str, list[Problem] | None], *, refresh: bool = False
    ) -> None:
        """Everything is read before anything is written. A change of `None` removes a dataset."""
        versioning.restore_data(self.workspace)
        present = dataset_names(self.workspace.data)
        if STARTER not in present:
            changes[STARTER] = starter_problems()
        # A removal must work while other datasets are missing, since it is the way out of that.
        for name, source in ({} if None in changes.values() else sources).items():
            is_missing = name not in present and name not in changes
            if source.path and not self._location(source).exists():
                if is_missing:
                    raise BadInput(
                        f"The dataset {name} is in no DVC cache or remote, and its source {source.path} is "
                        f"missing. Restore either, or run `recuse data remove {name}`."
                    )
                logger.warning("%s is not on this machine, so %s stays as versioned.", source.path, name)
            elif is_missing or (refresh and self._stamped(source) != source):
                logger.info("Reading %s from %s.", name, source.path or "the hub")
                sources[name], changes[name] = self._stamped(source), self._read(name, source)

        for name, problems in changes.items():
            if problems is None:
                dataset_path(self.workspace.data, name).unlink(missing_ok=True)
            else:
                write_records(dataset_path(self.workspace.data, name), problems)
        versioning.commit_data(self.workspace)
        if sources != self.sources():
            write_text(self._file, yaml.safe_dump({name: source.model_dump() for name, source in sources.items()}))

    def _location(self, source: Source) -> Path:
        return (self.workspace.root / str(source.path)).resolve()

    def _read(self, name: str, source: Source) -> list[Problem]:
        if source.kind == "table":
            return read_questions(self._location(source), name)
        if source.path:
            return legalbench.read_folder(self._location(source), name, source.tasks)
        return legalbench.read_hub(name, source.tasks)

    def _stamped(self, source: Source) -> Source:
        files = []
        if source.kind == "table":
            files = [self._location(source)]
        elif source.path:
            folders = legalbench.task_folders(self._location(source), source.tasks)
            files = [file for folder in folders for file in sorted(folder.glob("*.t[sx][vt]"))]
        hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
        folders_named = [file.parent.name for file in files if source.kind == "legalbench"]
        return source.model_copy(update={"fingerprint": digest(source.tasks, folders_named, hashes)})


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a dataset. Use up to 100 letters, digits, dots, - and _.")
    return name
