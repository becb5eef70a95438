"""The base model and the other contestants answer the held-out rows. The judges are qualified, then judge them."""

from recuse.config.judges import ContestantSettings, FilesContestant, LocalContestant
from recuse.config.providers import Endpoint
from recuse.data.datasets import read_problems
from recuse.diagnostics.audit import commonest_labels, grade, score
from recuse.errors import BadInput
from recuse.files import write_records
from recuse.judging.contestants import api_responses
from recuse.judging.inputs import read_responses
from recuse.judging.panel import Panel
from recuse.judging.recusal import base_name
from recuse.prompts import answer_line
from recuse.ranking.pairing import play
from recuse.records import Problem, Response
from recuse.stages.contest import Contest, open_panel
from recuse.stages.context import Stage


def run(stage: Stage) -> None:
    settings, outputs = stage.settings, stage.outputs
    problems = read_problems(outputs.heldout_rows)
    contestants = {base_name(settings): LocalContestant(model=settings.model.name), **settings.contestants}
    with open_panel(stage) as panel:
        for entry in [*contestants.values(), *settings.judges.values()]:  # before any model is loaded or paid
            panel.clear(entry, problems)
        responses = []
        for name, contestant in contestants.items():
            answers = _responses(stage, panel, name, contestant, problems)
            answered = {answer.problem_id for answer in answers}
            if labelled := [problem for problem in problems if problem.label and problem.id in answered]:
                stage.run.log_metrics({name: score(grade(labelled, answers)).model_dump()})
            responses += answers
        contest = Contest(stage, problems, responses, panel)
        contest.qualify()
        ids = [problem.id for problem in problems]
        verdicts = play(contest.judge, ids, list(contestants), settings.rating, settings.judge_seed)
        contest.finish(verdicts)
    write_records(outputs.contestant_responses, responses)
    write_records(outputs.contestant_verdicts, verdicts)
    stage.run.attach(outputs.contestant_responses, outputs.contestant_verdicts)


def _responses(
    stage: Stage, panel: Panel, name: str, contestant: ContestantSettings, problems: list[Problem]
) -> list[Response]:
    if isinstance(contestant, Endpoint):
        return api_responses(name, contestant, problems, panel)
    if isinstance(contestant, FilesContestant):
        return _recorded(stage, name, contestant, problems)
    if isinstance(contestant, LocalContestant):
        from recuse.stages.answering import local_responses

        model = stage.settings.model.model_copy(update={"name": contestant.model})
        adapter = stage.workspace.root / contestant.adapter if contestant.adapter else None
        if adapter and not (adapter / "adapter_config.json").is_file():
            raise BadInput(f"contestants.{name}.adapter: {adapter} is not the folder of an adapter.")
        return local_responses(name, model, stage.settings.prompt, adapter, problems, panel.work)
    labels = commonest_labels([problem for problem in read_problems(stage.outputs.train_rows) if problem.label])
    return [
        Response(problem_id=problem.id, model=name, text=answer_line(labels.get(problem.task, problem.choices[0])))
        for problem in problems
        if problem.choices
    ]


def _recorded(stage: Stage, name: str, contestant: FilesContestant, problems: list[Problem]) -> list[Response]:
    recorded = read_responses(stage.workspace.root / contestant.path, problems, contestant.model)
    own = [response.model_copy(update={"model": name}) for response in recorded if response.model == contestant.model]
    if not own:
        others = ", ".join(sorted({response.model for response in recorded})) or "none"
        raise BadInput(
            f"contestants.{name}: {contestant.path} has no response of {contestant.model} to a held-out problem. "
            f"The models that it has there: {others}."
        )
    return own
