"""Outputs, checkpoints, boards and loose files."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from recuse.files import read_records, write_records, write_text
from recuse.purge.subject import Removal, Subject, counted, files_under, remove
from recuse.ranking.board import Edition
from recuse.ranking.editions import HISTORY
from recuse.workspace import Workspace

# Each of these goes whole or stays whole, since its reports and adapters do not say which problem they came of.
_IN_ROOT = ("artifacts/*", ".dvc/tmp/exps/tmp*", ".dvc/tmp/exps/standalone/*")
_IN_STATE = ("checkpoints/*", "halted/*", "published/*/*", "studies/*/*", "refresh")
_ELSEWHERE = ("mlflow-artifacts", "prefect", "logs", "tuning")
_TRAINING_KEYS = {"training.json": "id", "diagnosis.json": "training_id", "leaderboard.json": "training_id"}


class Folders:
    def __init__(self, workspace: Workspace, subject: Subject) -> None:
        self._workspace, self._subject = workspace, subject
        found = [path for pattern in _IN_ROOT for path in workspace.root.glob(pattern)]
        found += [path for pattern in _IN_STATE for path in workspace.state.glob(pattern)]
        self._folders = {
            path: subject.is_under(path) for path in sorted(found) if path.is_dir() and not path.is_symlink()
        }
        for record in (record for folder in self._folders for record in folder.rglob("training.json")):
            subject.note_training(json.loads(record.read_bytes())["id"], subject.is_under(record.parent))

    def _trainings(self, folder: Path) -> set[str]:
        if folder.parent == self._workspace.halted:
            return {folder.name}
        records = (path for path in files_under(folder) if path.name in _TRAINING_KEYS)
        return {json.loads(path.read_bytes()).get(_TRAINING_KEYS[path.name], "") for path in records}

    def undecided(self) -> list[Path]:
        """Those with an adapter whose training is no longer on record."""
        kept = [folder for folder in self._folders if not self._goes(folder) and any(folder.rglob("*.safetensors"))]
        return [folder for folder in kept if self._trainings(folder) - self._subject.trainings.keys()]

    def _goes(self, folder: Path) -> bool:
        return self._folders[folder] or any(map(self._subject.trainings.get, self._trainings(folder)))

    def removals(self, outputs: Collection[Path]) -> Iterator[Removal]:
        """`outputs` go whatever they hold."""
        for page in sorted(self._workspace.state.glob("studies/*/index.html")):
            if any(self._goes(cell) for cell in self._folders if cell.parent == page.parent):
                yield Removal("files", self._shown(page), partial(remove, page))
        for folder in self._folders:
            if folder in outputs or self._goes(folder):
                is_board = folder.parent.parent == self._workspace.state / "published"
                adapters = " with its adapters" * any(folder.rglob("*.safetensors"))
                apply = partial(_withdraw if is_board else remove, folder)
                yield Removal("files", f"{self._shown(folder)}/{adapters}", apply)
        for path in self._loose():
            if path.suffix == ".jsonl":
                lines = path.read_bytes().splitlines(keepends=True)
                kept = [line for line in lines if not self._subject.is_in(line)]
                what = f"{counted(line=len(lines) - len(kept))} of {self._shown(path)}"
                yield Removal("files", what, partial(write_text, path, b"".join(kept).decode()))
            else:
                yield Removal("files", self._shown(path), partial(remove, path))

    def _loose(self) -> Iterator[Path]:
        state = self._workspace.state
        known = {*self._folders, *(state / name for name in _ELSEWHERE)}
        for path in sorted(files_under(state)):
            if path.parent != state and known.isdisjoint(path.parents) and self._subject.is_under(path):
                yield path

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._workspace.state.parent))


def _withdraw(edition: Path) -> None:
    """`latest` moves to the newest board that stays."""
    history, latest = edition.with_name(HISTORY), edition.with_name("latest")
    kept = [entry for entry in read_records(history, Edition) if entry.id != edition.name] if history.exists() else []
    write_records(history, kept)
    if latest.resolve() == edition.resolve():
        latest.unlink()
        if kept:
            latest.symlink_to(kept[-1].id)
    remove(edition)
