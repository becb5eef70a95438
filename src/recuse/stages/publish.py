"""Keeps the board, its verdicts and its adapter under `state/`, where later runs leave them alone."""

import shutil
from pathlib import Path

from recuse.errors import RecuseError
from recuse.files import read_record
from recuse.ranking.board import Board
from recuse.ranking.editions import enter_in_history
from recuse.records import digest
from recuse.stages.context import Stage
from recuse.stages.gate import admit, admit_board


def run(stage: Stage) -> None:
    outputs = stage.outputs
    board = read_record(outputs.board, Board)
    # This stage can be run on its own, so it does not take the gate's word from an earlier run.
    if board.training_id != admit(stage).id:
        raise RecuseError("The leaderboard is of another training run. Run `dvc repro`.")
    admit_board(stage, board)

    shelf = stage.workspace.state / "published" / stage.profile
    contents = (path.read_text(encoding="utf-8") for path in (outputs.board, outputs.verdicts))
    edition, latest = shelf / digest(*contents)[:12], shelf / "latest"
    status = "unchanged" if latest.exists() and latest.resolve() == edition.resolve() else "published"
    if not edition.exists():
        _copy(stage, edition)
    # The history is this clone's own, so it goes on the published page and never on the one that DVC keeps.
    enter_in_history(edition)
    link = shelf / f".latest-{stage.run.id}"
    link.symlink_to(edition.name)
    link.replace(latest)

    outputs.update_note(status=status, published=edition)
    stage.parent.log_metrics({"gain_on_base": board.gain_on_base.model_dump()})
    stage.parent.attach(outputs.board, edition / outputs.page.name)
    stage.parent.tag({"recuse.status": status})
    stage.parent.close("FINISHED")


def _copy(stage: Stage, edition: Path) -> None:
    """The folder appears whole or not at all."""
    partial = edition.with_name(f".{edition.name}.partial")
    shutil.copytree(stage.outputs.board.parent, partial, dirs_exist_ok=True)
    shutil.copytree(stage.outputs.adapter, partial / "adapter", dirs_exist_ok=True)
    for path in (stage.outputs.settings, stage.outputs.diagnosis):
        shutil.copy(path, partial)
    partial.rename(edition)
