"""Takes sources into `data/`, remembers them in `sources.yaml`, and keeps `data.dvc` up to date."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import yaml
from pydantic import ValidationError

from recuse import versioning
from recuse.config.providers import host_of
from recuse.data import lab, legalbench
from recuse.data.datasets import (
    STARTERS,
    dataset_names,
    dataset_path,
    load_responses,
    read_problems,
    remove_dataset,
    write_dataset,
)
from recuse.data.questions import read_questions
from recuse.data.rules import are_sound
from recuse.data.starter import starter_problems
from recuse.data.starter_open import open_starter_problems
from recuse.errors import BadInput
from recuse.files import file_hash, write_text
from recuse.profiles import read_mapping
from recuse.records import Problem, Record, Response, digest
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w.-]{0,99}")
_SERVER = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+|https?://\w[\w.:/-]*")
DESTINATIONS = ("anthropic", "bedrock", "vertex", "openai", "azure", "gemini", "local", "web", "mcp")

Kind = Literal["legalbench", "table", "lab"]


class Dataset(NamedTuple):
    problems: list[Problem]
    responses: list[Response]


class Source(Record):
    kind: Kind
    path: str | None = None
    """Relative to the workspace. LegalBench without one comes from the hub."""
    tasks: list[str] = []  # noqa: RUF012
    providers: tuple[str, ...] | None = None
    """The only destinations that may see the dataset. Null permits any."""
    skip_unreadable: bool = False
    fingerprint: str | None = None
    """A hash of the files when they were last read."""

    def restrict(self, problems: list[Problem]) -> list[Problem]:
        allowed = self.providers
        return [p if p.providers == allowed else p.model_copy(update={"providers": allowed}) for p in problems]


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
        self,
        name: str,
        kind: Kind,
        path: Path | None,
        tasks: list[str],
        providers: Sequence[str] = (),
        *,
        skip_unreadable: bool = False,
    ) -> Dataset:
        """Nothing changes unless the whole source is valid. With no provider named, an earlier list stays."""
        if _checked(name) in STARTERS:
            raise BadInput(f"The name {name} is taken by a starter set. Choose another with --name.")
        if path and path.resolve().is_relative_to(self.workspace.data):
            raise BadInput(f"{path} is in data/, where recuse writes its own copies. Move it out first.")
        relative = os.path.relpath(path.resolve(), self.workspace.root) if path else None
        with self.workspace.lock():
            sources = self.sources()
            if name in sources and (sources[name].kind, sources[name].path) != (kind, relative):
                raise BadInput(
                    f"The dataset {name} comes from {sources[name].path or 'the hub'}. "
                    f"Choose another name with --name, or run `recuse data remove {name}` first."
                )
            if name not in sources and dataset_path(self.workspace.data, name).exists():
                raise BadInput(f"data/{name}.jsonl exists already. Choose another name with --name.")
            permitted = _permitted(providers, sources[name].providers if name in sources else None)
            source = Source(kind=kind, path=relative, tasks=tasks, providers=permitted, skip_unreadable=skip_unreadable)
            dataset = self._read(name, source)
            if not are_sound(dataset.problems):
                from recuse.data.validation import validate  # Great Expectations takes seconds to load

                validate(dataset.problems, str(path or name))
            self._update(sources | {name: self._stamped(source)}, {name: dataset})
        return dataset

    def remove(self, name: str) -> None:
        with self.workspace.lock():
            sources = self.sources()
            added = sorted({*sources, *dataset_names(self.workspace.data)} - set(STARTERS))
            if name not in added:
                raise BadInput(f"No dataset called {name} was added. Added: {', '.join(added) or 'none'}.")
            sources.pop(name, None)
            self._update(sources, {name: None})

    def sync(self) -> None:
        """Pull the data, take in each source that has changed, and version the result."""
        with self.workspace.lock():
            self._update(self.sources(), {}, refresh=True)

    def absent(self) -> dict[str, Source]:
        """The sources that cannot be looked at for changes."""
        return {name: source for name, source in self.sources().items() if self._is_absent(source)}

    def _is_absent(self, source: Source) -> bool:
        return bool(source.path) and not self._location(source).exists()

    def _update(self, sources: dict[str, Source], changes: dict[str, Dataset | None], *, refresh: bool = False) -> None:
        """Everything is read before anything is written. A change of `None` removes a dataset."""
        versioning.restore_data(self.workspace)
        present = dataset_names(self.workspace.data)
        for name, write in zip(STARTERS, (starter_problems, open_starter_problems), strict=True):
            if name not in present:
                changes[name] = Dataset(write(), [])
        # A removal must work while other datasets are missing, since it is the way out of that.
        for name, source in ({} if None in changes.values() else sources).items():
            is_missing = name not in present and name not in changes
            if self._is_absent(source):
                if is_missing:
                    raise BadInput(
                        f"The dataset {name} is in no DVC cache or remote, and its source {source.path} is "
                        f"missing. Restore either, or run `recuse data remove {name}`."
                    )
                logger.warning("%s is not on this machine, so %s stays as versioned.", source.path, name)
                stored = read_problems(dataset_path(self.workspace.data, name))
                if any(problem.providers != source.providers for problem in stored):
                    changes[name] = Dataset(source.restrict(stored), load_responses(self.workspace.data, stored))
            elif is_missing or (refresh and self._stamped(source) != source):
                logger.info("Reading %s from %s.", name, source.path or "the hub")
                sources[name], changes[name] = self._stamped(source), self._read(name, source)

        for name, dataset in changes.items():
            if dataset is None:
                remove_dataset(self.workspace.data, name)
            else:
                write_dataset(self.workspace.data, name, *dataset)
        versioning.commit_data(self.workspace)
        if sources != self.sources():
            entries = {name: source.model_dump(mode="json") for name, source in sources.items()}
            write_text(self._file, yaml.safe_dump(entries))

    def _location(self, source: Source) -> Path:
        return (self.workspace.root / str(source.path)).resolve()

    def _read(self, name: str, source: Source) -> Dataset:
        location, responses = self._location(source), []
        if source.kind == "table":
            problems = read_questions(location, name)
        elif source.kind == "lab":
            problems = lab.read_tasks(location, name, source.tasks, skip_unreadable=source.skip_unreadable)
            responses = lab.read_responses(location, problems)
        elif source.path:
            problems = legalbench.read_folder(location, name, source.tasks)
        else:
            problems = legalbench.read_hub(name, source.tasks)
        return Dataset(source.restrict(problems), responses)

    def _stamped(self, source: Source) -> Source:
        location, files = self._location(source), []
        if source.kind == "table":
            files = [location]
        elif source.kind == "lab":
            files = lab.source_files(location, source.tasks)
        elif source.path:
            folders = legalbench.task_folders(location, source.tasks)
            files = [file for folder in folders for file in sorted(folder.glob("*.t[sx][vt]"))]
        hashes = [(Path(os.path.relpath(file, location)).as_posix(), file_hash(file)) for file in files]
        return source.model_copy(update={"fingerprint": digest(source.model_dump(exclude={"fingerprint"}), hashes)})


def _permitted(named: Sequence[str], earlier: tuple[str, ...] | None) -> tuple[str, ...] | None:
    words = [name.lower() for name in named]
    if words in (["any"], ["none"]):
        return None if words == ["any"] else ()
    if unknown := [word for word in words if word not in DESTINATIONS and not _SERVER.fullmatch(word)]:
        raise BadInput(
            f"{unknown[0]!r} is not a provider. Use {', '.join(DESTINATIONS)}, or a server's full host name or URL. "
            "`--provider any` and `--provider none` stand alone."
        )
    return tuple(sorted({host_of(word) if "://" in word else word for word in words})) or earlier


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a dataset. Use up to 100 letters, digits, dots, - and _.")
    return name
