"""Keeps the board, its verdicts and its adapter under `state/`, where later runs leave them alone, and registers it."""

from recuse.errors import RecuseError
from recuse.files import read_record, write_text
from recuse.ranking.board import Board
from recuse.ranking.editions import enter_in_history
from recuse.records import digest
from recuse.stages import champion, shelf
from recuse.stages.context import Stage
from recuse.stages.gate import admit, admit_board


def run(stage: Stage) -> None:
    outputs = stage.outputs
    board = read_record(outputs.board, Board)
    # This stage can be run on its own, so it does not take the gate's word from an earlier run.
    if board.training_id != admit(stage).id:
        raise RecuseError("The leaderboard is of another training run. Run `dvc repro`.")
    admit_board(stage, board)

    contents = (path.read_text(encoding="utf-8") for path in (outputs.board, outputs.verdicts))
    edition = shelf.of(stage.workspace, stage.profile) / digest(*contents)[:12]
    status = "unchanged" if shelf.latest(stage.workspace, stage.profile) == edition.resolve() else "published"
    if not edition.exists():
        shelf.keep(outputs, edition)
    promotion = champion.consider(stage, board, edition)
    # The history is this clone's own, so it goes on the published page and never on the one that DVC keeps.
    enter_in_history(edition)
    stage.parent.log_metrics({"gain_on_base": board.gain_on_base.model_dump()})
    stage.parent.attach(outputs.board, edition / outputs.page.name)
    stage.parent.tag({"recuse.version": str(promotion.number), "recuse.champion": str(promotion.is_champion).lower()})

    # These two tell a later run that nothing is left to do, so they come after all that needs MLflow.
    # Other settings may have given this same board. A refresh starts from the last.
    write_text(edition / outputs.settings.name, outputs.settings.read_text(encoding="utf-8"))
    link = edition.with_name(f".latest-{stage.run.id}")
    link.symlink_to(edition.name)
    link.replace(edition.with_name("latest"))
    outputs.update_note(status=status, published=edition, promotion=promotion)
