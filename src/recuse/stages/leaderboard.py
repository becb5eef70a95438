"""The checkpoint meets the contestants where that settles its place most, and all are rated."""

from recuse.data.datasets import read_problems
from recuse.files import read_record, read_records, write_record, write_records
from recuse.judging.recusal import CHECKPOINT, base_name
from recuse.ranking.board import Terms, build_board
from recuse.ranking.page import write_page
from recuse.ranking.pairing import challenge
from recuse.ranking.reading import read_votes
from recuse.records import Response, Verdict
from recuse.stages.contest import Contest
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis


def run(stage: Stage) -> None:
    settings, outputs = stage.settings, stage.outputs
    diagnosis = read_record(outputs.diagnosis, Diagnosis)
    problems = read_problems(outputs.heldout_rows)
    responses = read_records(outputs.contestant_responses, Response)
    responses += read_records(outputs.checkpoint_responses, Response)
    earlier = read_records(outputs.contestant_verdicts, Verdict)
    with Contest(stage, problems, responses) as contest:
        verdicts = challenge(
            contest.judge,
            [problem.id for problem in problems],
            [base_name(settings), *settings.contestants],
            settings.rating,
            settings.judge_seed,
            challenger=CHECKPOINT,
            earlier=earlier,
        )
        contest.finish(verdicts)
    verdicts = earlier + verdicts
    board = build_board(verdicts, _terms(stage, contest, diagnosis))
    write_records(outputs.verdicts, verdicts)
    write_record(outputs.board, board)
    write_page(outputs.page, board, read_votes(verdicts))
    stage.run.log_metrics({"elo": {standing.model: standing.elo for standing in board.models}})
    stage.run.attach(outputs.verdicts)


def _terms(stage: Stage, contest: Contest, diagnosis: Diagnosis) -> Terms:
    return Terms(
        training_id=diagnosis.training_id,
        checkpoint=CHECKPOINT,
        base=base_name(stage.settings),
        labs={model: sorted(labs) for model, labs in contest.bench.model_labs.items()},
        judges={judge: sorted(labs) for judge, labs in contest.bench.judge_labs.items()},
        qualifications={judge: result.summary() for judge, result in contest.qualifications.items()},
        prior_games=stage.settings.rating.prior_games,
        target_elo=stage.settings.rating.target_elo,
        audit=diagnosis.model_dump(mode="json")["audit"],
    )
