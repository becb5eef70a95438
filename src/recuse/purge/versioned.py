"""DVC's cache, run cache, experiments and lock file."""

import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from recuse import versioning
from recuse.data.datasets import STARTER
from recuse.files import write_text
from recuse.purge.subject import Removal, Subject, counted, dataset_of, remove
from recuse.workspace import Workspace


def git(workspace: Workspace, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=workspace.root, capture_output=True, text=True).stdout


def _hashes(stage: dict[str, Any], side: str) -> set[str]:
    return {entry["md5"] for entry in stage.get(side, ()) if "md5" in entry}


def _stages(lock: str | bytes) -> dict[str, Any]:
    return dict((yaml.safe_load(lock) or {}).get("stages", {}))


class Versions:
    """The cache holds files by their hash, and each folder as a listing of its files."""

    def __init__(self, workspace: Workspace) -> None:
        with versioning.repository(workspace, "read its cache") as repo:
            files, self.folder = Path(repo.cache.local.path), Path(repo.stage_cache.cache_dir).parent
            self.remotes = {name: str(options["url"]) for name, options in repo.config["remote"].items()}
        self._workspace, self._lock = workspace, workspace.root / "dvc.lock"
        self._objects = {path.parent.name + path.name: path for path in files.glob("*/*")}
        listings = {
            key: {entry["relpath"]: entry["md5"] for entry in json.loads(path.read_bytes())}
            for key, path in self._objects.items()
            if key.endswith(".dir")
        }
        self._data = [listing for listing in listings.values() if f"{STARTER}.jsonl" in listing]
        self._outputs = {key: listing for key, listing in listings.items() if f"{STARTER}.jsonl" not in listing}
        self._runs = {path: yaml.safe_load(path.read_bytes()) or {} for path in self.folder.glob("runs/*/*/*")}
        self._locked = _stages(self._lock.read_bytes()) if self._lock.exists() else {}
        self._derived: set[str] = set()
        self.paths: list[Path] = []
        """The files of the cache that go."""

    def files_of(self, dataset: str) -> list[Path]:
        return [self._objects[key] for key in self._data_files(lambda name: name == dataset) & self._objects.keys()]

    def _data_files(self, wanted: Callable[[str], bool]) -> set[str]:
        entries = (entry for listing in self._data for entry in listing.items())
        return {key for path, key in entries if wanted(dataset_of(PurePosixPath(path)))}

    def trace(self, subject: Subject) -> None:
        """An output goes if it has a record about the dataset, or if its stage read one that goes."""
        others = self._data_files(lambda name: name != subject.name)
        about = {key for key, path in self._objects.items() if key not in others and subject.is_under(path)}
        derived = about | {key for key, listing in self._outputs.items() if about & set(listing.values())}
        stages = [*self._runs.values(), *self._locked.values()]
        while new := {key for s in stages if _hashes(s, "deps") & derived for key in _hashes(s, "outs")} - derived:
            derived |= new
        self._derived = derived

        going, staying = self._data_files(lambda name: name == subject.name) | derived, others
        for key, listing in self._outputs.items():
            (going if key in derived else staying).update(listing.values())
            if record := self._objects.get(listing.get("training.json", "")):
                subject.note_training(json.loads(record.read_bytes())["id"], key in derived)
        # Listings and the run cache are the evidence, so they go last, and an interrupted purge can be run again.
        keys = sorted((going - staying) & self._objects.keys(), key=lambda key: (key.endswith(".dir"), key in about))
        self.paths = [self._objects[key] for key in keys] + [p for p, s in self._runs.items() if self._goes(s)]

    def _goes(self, stage: dict[str, Any]) -> bool:
        return bool(_hashes(stage, "outs") & self._derived)

    def outputs(self) -> set[Path]:
        """The workspace's present outputs that go."""
        stages = filter(self._goes, self._locked.values())
        return {self._workspace.root / entry["path"] for stage in stages for entry in stage["outs"]}

    def removals(self) -> Iterator[Removal]:
        for ref in git(self._workspace, "for-each-ref", "--format=%(refname)", "refs/exps/??/*/*").splitlines():
            if any(map(self._goes, _stages(git(self._workspace, "show", f"{ref}:dvc.lock")).values())):
                yield Removal("DVC experiments", Path(ref).name, partial(git, self._workspace, "update-ref", "-d", ref))
        if stages := [name for name, stage in self._locked.items() if self._goes(stage)]:
            yield Removal("dvc.lock", ", ".join(stages), partial(self._unlock, stages))
        if self.paths:
            size = sum(path.stat().st_size for path in self.paths) / 1e6
            what = f"{counted(file=len(self.paths))} ({size:,.1f} MB): its versions, and outputs made from it"
            yield Removal("DVC's cache", what, partial(remove, *self.paths))

    def _unlock(self, stages: list[str]) -> None:
        """Else `dvc pull` would bring their outputs back."""
        lock = yaml.safe_load(self._lock.read_bytes())
        lock["stages"] = {name: stage for name, stage in lock["stages"].items() if name not in stages}
        write_text(self._lock, yaml.safe_dump(lock, sort_keys=False))
