"""Grades several models' responses to the held-out rows."""

from recuse.diagnostics.audit import Graded, grade
from recuse.errors import RecuseError
from recuse.judging.panel import Panel
from recuse.judging.recusal import CHECKPOINT, base_name
from recuse.judging.referee import PanelReferee
from recuse.records import Problem, Response
from recuse.rewards.judged import rubric_scores
from recuse.stages.contest import Contest
from recuse.stages.context import Stage


def graded(
    stage: Stage, panel: Panel, problems: list[Problem], *sides: list[Response], rival: str | None = None
) -> list[list[Graded]]:
    """Rubric scores are by a judge who is free to sit on the checkpoint. A row that fails on any side has none."""
    tables = [grade(problems, responses) for responses in sides]
    marked = {index: problem for index, problem in enumerate(problems) if problem.rubric and not problem.choices}
    if not marked:
        return tables
    name = Contest(stage, problems, (), panel).bench.grader(CHECKPOINT, rival or base_name(stage.settings))
    referee, answers = PanelReferee(panel, name), [{r.problem_id: r for r in responses} for responses in sides]
    work = [[(problem, side[problem.id]) for problem in marked.values()] for side in answers]
    scores = [rubric_scores(referee, pairs, stage.settings.reward) for pairs in work]
    scored = {index: marks for index, *marks in zip(marked, *scores, strict=True) if None not in marks}
    if len(marked) - len(scored) > stage.settings.reward.max_failures * len(marked):
        raise RecuseError(
            f"{name} could grade only {len(scored)} of {len(marked)} held-out rows. {referee.last_failure}"
        )
    stage.run.tag({"recuse.rubric_judge": name})
    for index, marks in scored.items():
        for rows, mark in zip(tables, marks, strict=True):
            rows[index] = rows[index]._replace(rubric_score=mark)
    return tables
