"""The base model and the other contestants answer the held-out rows, and are judged against each other."""

from itertools import combinations

from recuse.diagnostics.audit import commonest_labels, grade, score
from recuse.files import read_records, write_records
from recuse.judging.recusal import base_name
from recuse.prompts import answer_line
from recuse.records import Problem, Response
from recuse.stages.contest import judge_pairs
from recuse.stages.context import Stage
from recuse.training.policy import Policy


def run(stage: Stage) -> None:
    settings, outputs = stage.settings, stage.outputs
    problems = read_records(outputs.heldout_rows, Problem)
    models = {base_name(settings): settings.model.name} | {name: c.model for name, c in settings.contestants.items()}
    responses = []
    for name, model in models.items():
        if model is None:
            answers = _constant_answers(name, problems, read_records(outputs.train_rows, Problem))
        else:
            answers = Policy(settings.model.model_copy(update={"name": model}), settings.prompt).answer(problems, name)
        stage.run.log_metrics({name: score(grade(problems, answers)).model_dump()})
        responses += answers
    write_records(outputs.contestant_responses, responses)
    write_records(outputs.contestant_verdicts, judge_pairs(stage, problems, responses, list(combinations(models, 2))))
    stage.run.attach(outputs.contestant_responses, outputs.contestant_verdicts)


def _constant_answers(name: str, problems: list[Problem], training: list[Problem]) -> list[Response]:
    labels = commonest_labels(training)
    return [
        Response(problem_id=problem.id, model=name, text=answer_line(labels.get(problem.task, problem.choices[0])))
        for problem in problems
    ]
