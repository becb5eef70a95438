"""The checkpoint meets every contestant, and all are rated."""

from recuse.files import read_record, read_records, write_record, write_records, write_text
from recuse.judging.recusal import CHECKPOINT, Bench, base_name
from recuse.ranking.board import build_board
from recuse.ranking.page import render_page
from recuse.records import Problem, Response, Verdict
from recuse.stages.contest import judge_pairs
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis


def run(stage: Stage) -> None:
    outputs, bench = stage.outputs, Bench(stage.settings)
    diagnosis = read_record(outputs.diagnosis, Diagnosis)
    responses = read_records(outputs.contestant_responses, Response)
    responses += read_records(outputs.checkpoint_responses, Response)
    pairs = [(CHECKPOINT, model) for model in bench.model_labs if model != CHECKPOINT]
    verdicts = read_records(outputs.contestant_verdicts, Verdict)
    verdicts += judge_pairs(stage, read_records(outputs.heldout_rows, Problem), responses, pairs)
    board = build_board(
        [verdict.vote() for verdict in verdicts],
        training_id=diagnosis.training_id,
        checkpoint=CHECKPOINT,
        base=base_name(stage.settings),
        model_labs=bench.model_labs,
        judge_labs=bench.judge_labs,
        prior_games=stage.settings.rating.prior_games,
    )
    write_records(outputs.verdicts, verdicts)
    write_record(outputs.board, board)
    write_text(outputs.page, render_page(board, diagnosis.audit))
    stage.run.log_metrics({"elo": {standing.model: standing.elo for standing in board.models}})
    stage.run.attach(outputs.verdicts)
