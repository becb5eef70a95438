"""What a purge will remove, what it cannot reach, and carrying it out."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import Engine

from recuse.data.catalog import Catalog
from recuse.data.datasets import STARTERS
from recuse.errors import BadInput
from recuse.files import file_hash, write_text
from recuse.purge import messages, tunings
from recuse.purge.compact import compact
from recuse.purge.folders import Folders
from recuse.purge.stored import Stored
from recuse.purge.subject import Contents, Removal, Subject, counted, dataset_of, files_under, remove
from recuse.purge.sweep import files_holding
from recuse.purge.versioned import Versions, git
from recuse.redaction import redact
from recuse.store.database import FILE, open_file, open_server, require_no_server
from recuse.store.server import address, server_url
from recuse.workspace import Workspace


class Plan:
    """Making one changes nothing. The caller holds the workspace's lock."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        if name in STARTERS:
            raise BadInput("The starter sets ship with recuse, and hold nobody's documents.")
        if not name or "/" in name:
            raise BadInput(f"{name!r} is not a dataset's name. `recuse data list` shows them.")
        self._workspace, self._name = workspace, name
        self._source = Catalog(workspace).sources().get(name)
        self._versions = versions = Versions(workspace)
        data = {path: dataset_of(path.relative_to(workspace.data)) for path in files_under(workspace.data)}
        present = [path for path, dataset in data.items() if dataset == name]
        others = Contents.of(path for path in data if path not in present)
        self._subject = subject = Subject(name, Contents.of([*present, *versions.files_of(name)]), others)

        # Each of these adds to what is known of the dataset, so all look before any decides.
        self._databases = [Stored(engine, title, subject) for title, engine in _databases(workspace)]
        versions.trace(subject)
        self._folders, tracked = Folders(workspace, subject), None
        if (workspace.state / "mlflow.db").exists():
            from recuse.purge.tracked import Tracked

            tracked = Tracked(workspace, subject)
        self._tunings = dict(tunings.scrubbed(workspace, subject))

        # What recognises the rest goes last, so that a purge that was stopped can be run again.
        self.removals = [
            *self._folders.removals(versions.outputs()),
            *self._tunings.values(),
            *(tracked.removals() if tracked else ()),
            *(removal for database in self._databases for removal in database.removals()),
            *self._data(present),
            *versions.removals(),
        ]
        if not (self.removals or self._record.exists()):
            known = ", ".join(sorted({*data.values()} - {*STARTERS})) or "none"
            raise BadInput(f"Nothing here is of a dataset called {name}. Those in data/: {known}.")
        self.removals[:0] = messages.removals(workspace)

    def _data(self, present: list[Path]) -> Iterator[Removal]:
        if present or self._source:
            what = f"{counted(file=len(present)) or 'no file'}, and its entry in sources.yaml"
            yield Removal("data/", what, partial(Catalog(self._workspace).remove, self._name))

    @property
    def _record(self) -> Path:
        return self._workspace.state / "purged" / f"{self._name}.txt"

    def unreachable(self) -> list[str]:
        root, source = self._workspace.root, self._source
        listed = f"{self._record.relative_to(self._workspace.state.parent)} will list the files to delete there"
        copies = [f"the DVC remote {name} at {url}: {listed}" for name, url in self._versions.remotes.items()]
        for variable, held in (("MLFLOW_TRACKING_URI", "runs, adapters and traces"), ("PREFECT_API_URL", "errors")):
            copies += [f"{held} at {os.environ[variable]} ({variable})"] if os.environ.get(variable) else []
        if url := server_url():
            copies.append(f"the write-ahead log, replicas and backups of PostgreSQL at {address(url)}")
        own = [(root / source.path).resolve()] if source and source.path else []
        copies.append(f"its source, {own[0] if own else 'the hub and its cache' if source else 'wherever that is'}")
        for path in [*own, *self._tunings]:
            if path.is_relative_to(root) and git(self._workspace, "log", "--all", "-1", "--", str(path)):
                copies.append(f"git's history of {path.relative_to(root)}, here and wherever it was pushed")
        copies += [f"{path}, if it trained on the dataset: no record says" for path in self._folders.undecided()]
        copies.append("other clones, backups, exports, and what was sent to the providers of judges and contestants")
        return [redact(copy) for copy in copies]

    def carry_out(self) -> list[Path]:
        """Returns the files under the workspace in which passages of the dataset are still found."""
        workspace, versions = self._workspace, self._versions
        earlier = self._record.read_text(encoding="utf-8").splitlines() if self._record.exists() else []
        remote = sorted({*earlier, *(str(path.relative_to(versions.folder)) for path in versions.paths)})
        write_text(self._record, "".join(f"{path}\n" for path in remote))
        for removal in self.removals:
            removal.apply()
        # Taking the dataset out of data/ first brings that folder up to date, which may have fetched it.
        (fetched := Versions(workspace)).trace(self._subject)
        remove(*fetched.paths)
        for database in self._databases:
            database.finish()
        if (workspace.state / "mlflow.db").exists():
            compact(workspace.state / "mlflow.db")
        search = partial(files_holding, self._subject.own.passages, kept=workspace.data)
        outside = [
            folder
            for folder in (workspace.state, versions.folder)
            if not folder.resolve().is_relative_to(workspace.root)
        ]
        return self._with_those_left_before([path for folder in (workspace.root, *outside) for path in search(folder)])

    def _with_those_left_before(self, found: list[Path]) -> list[Path]:
        """A later purge has no passages to search for, so it knows these files by their hashes."""
        record = self._record.with_suffix(".left.json")
        earlier = json.loads(record.read_bytes()) if record.exists() else {}
        same = [path for name, known in earlier.items() if (path := Path(name)).is_file() and file_hash(path) == known]
        left = list(dict.fromkeys([*found, *same]))
        write_text(record, json.dumps({str(path): file_hash(path) for path in left}))
        return left

    @property
    def can_search(self) -> bool:
        return bool(self._subject.own.passages)


def _databases(workspace: Workspace) -> Iterator[tuple[str, Engine]]:
    if url := server_url():
        yield f"PostgreSQL at {address(url)}", open_server(url)
    else:
        require_no_server(workspace.state)
    if (workspace.state / FILE).exists():
        yield f"state/{FILE}", open_file(workspace.state)
