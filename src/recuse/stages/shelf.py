"""A profile's published editions, each with what it takes to judge its checkpoint again without DVC.

An edition names its rows and does not hold them, so a dataset's removal or new list of providers reaches it.
"""

import shutil
from pathlib import Path

from recuse.data.datasets import dataset_names, load_problems, read_problems
from recuse.errors import BadInput
from recuse.files import read_record, write_record, write_records
from recuse.records import Problem, Record
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace

_ROWS, CONTESTANTS = "rows.json", "contestants.jsonl"


class Rows(Record):
    train: list[str]
    heldout: dict[str, str]
    """A hash of each, by its id."""


def of(workspace: Workspace, profile: str) -> Path:
    return workspace.state / "published" / profile


def latest(workspace: Workspace, profile: str) -> Path | None:
    link = of(workspace, profile) / "latest"
    return link.resolve() if link.exists() else None


def _of_checkpoint(outputs: Outputs) -> list[Path]:
    return [outputs.training, outputs.diagnosis, outputs.report, outputs.checkpoint_responses]


def _content(problem: Problem) -> str:
    return problem.model_copy(update={"providers": None}).fingerprint[:16]


def keep(outputs: Outputs, edition: Path) -> None:
    """The folder appears whole or not at all."""
    partial = edition.with_name(f".{edition.name}.partial")
    shutil.copytree(outputs.board.parent, partial, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copytree(outputs.adapter, partial / "adapter", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in (outputs.settings, *_of_checkpoint(outputs)):
        shutil.copyfile(path, partial / path.name)
    shutil.copyfile(outputs.contestant_responses, partial / CONTESTANTS)
    heldout = {problem.id: _content(problem) for problem in read_problems(outputs.heldout_rows)}
    write_record(partial / _ROWS, Rows(train=[row.id for row in read_problems(outputs.train_rows)], heldout=heldout))
    partial.rename(edition)


def rows(workspace: Workspace, edition: Path) -> tuple[list[Problem], list[Problem]]:
    """The edition's training and held-out rows, from today's data."""
    named = read_record(edition / _ROWS, Rows)
    present = {p.id: p for p in load_problems(workspace.data, dataset_names(workspace.data), [])}
    if gone := [
        key for key, content in named.heldout.items() if key not in present or _content(present[key]) != content
    ]:
        raise BadInput(
            f"Of the published board's held-out rows, {len(gone)} were since changed or removed, such as {gone[0]}. "
            "Run the pipeline to publish a board on today's data."
        )
    train, heldout = (
        [present[key].model_copy(update={"split": split, "origin": ""}) for key in keys if key in present]
        for split, keys in (("train", named.train), ("heldout", named.heldout))
    )
    return train, heldout


def restore(workspace: Workspace, edition: Path, outputs: Outputs) -> None:
    """Lays out what the prepare, train and diagnose stages had written."""
    for path, problems in zip((outputs.train_rows, outputs.heldout_rows), rows(workspace, edition), strict=True):
        write_records(path, problems)
    shutil.copytree(edition / "adapter", outputs.adapter)
    for path in _of_checkpoint(outputs):
        path.parent.mkdir(exist_ok=True)
        shutil.copyfile(edition / path.name, path)
