"""`recuse.compare`, and the judging of many match-ups from files. Both work outside a workspace."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from recuse.data.lab import Run, read_deliverables, read_run
from recuse.errors import BadInput
from recuse.judging.court import Court
from recuse.judging.grm.judge import GrmJudge
from recuse.judging.inputs import documents_at, read_responses, read_task, read_tasks
from recuse.judging.matches import Matches, Matchup, verdict_on
from recuse.judging.panel import Panel
from recuse.judging.recusal import Bench
from recuse.records import Comparison, Judge, Problem, Response, Verdict
from recuse.store.verdicts import verdict_key

logger = logging.getLogger(__name__)

Location = str | Path
_last_embedded: Judge | None = None


def compare(
    task: Location | Problem,
    a: Location | Response,
    b: Location | Response,
    *,
    documents: Location | None = None,
    judge: str | None = None,
    profile: str | None = None,
    overrides: Sequence[str] = (),
) -> Verdict:
    """Judge two responses to a task, in both orders. A string is a path. A failure has the outcome `failed`."""
    court = Court.find(profile, ["judging.both_orders_share=1", *overrides], [judge] if judge else [])
    problem = task if isinstance(task, Problem) else read_task(Path(task))
    if documents is not None:
        problem = problem.model_copy(update={"documents": (*problem.documents, *documents_at(Path(documents)))})
    paths = [Path(given) for given in (task, a, b, documents) if isinstance(given, Location)]
    problem = court.restricted(problem, *paths)
    runs = _run(a), _run(b)
    # Named as `recuse judge` names them, so that review takes both commands' verdicts for one match-up.
    names = [run.named(run.model) if run.model and runs[0] != runs[1] else None for run in runs]
    first, second = _response(a, names[0], problem), _response(b, names[1], problem)
    if first.model == second.model:
        second = second.model_copy(update={"model": f"{second.model} (B)"})
    name = _free_judge(court, problem, {first.model: runs[0].model, second.model: runs[1].model})
    logger.info("Judging with %s.", name)
    with court.open(None) as (panel, store):
        sitting, comparison = _with_models_loaded(panel.judge(name)), Comparison(problem=problem, a=first, b=second)
        if stored := store.get(key := verdict_key(sitting, comparison)):
            return stored.model_copy(update={"cost_usd": 0.0})
        verdict = verdict_on(sitting, comparison)
        if verdict.outcome != "failed":
            store.put_all([(key, verdict, comparison)])
        return verdict


@contextmanager
def open_matches(
    court: Court, tasks: Path, responses: Path, folder: Path | None, *, traced: bool
) -> Iterator[tuple[Matches, list[Matchup], Panel]]:
    """Every pair of models that answered the same task."""
    problems = [court.restricted(problem, tasks, responses) for problem in read_tasks(tasks)]
    answers, models = read_responses(responses, problems), defaultdict(list)
    for response in answers:
        models[response.problem_id].append(response.model)
    matchups = [(p.id, x, y) for p in problems for x, y in combinations(sorted(models[p.id]), 2)]
    if not matchups:
        raise BadInput(f"{responses} has no two models' responses to the same task of {tasks}.")
    if alone := [problem.task for problem in problems if len(models[problem.id]) == 1]:
        logger.warning("Tasks with only one response, and so no match-up: %d, such as %s.", len(alone), alone[0])
    names = sorted({model for _, *pair in matchups for model in pair})
    ids = {name: getattr(court.settings.contestants.get(name), "model", name) for name in names}
    # The embedded judge writes nothing, so it has no style of its own to favour in a model of unknown origin.
    bench = Bench(court.settings, models=ids if court.has_grm else court.of_known_labs(ids))
    with court.open(folder, traced=traced) as (panel, store):
        yield Matches(panel, bench, store, problems, answers), matchups, panel


def _with_models_loaded(judge: Judge) -> Judge:
    """The last call's embedded judge if this is the same one, so that a loop loads and reads everything once."""
    global _last_embedded
    if isinstance(judge, GrmJudge):
        return judge
    last = _last_embedded
    is_same = last and (last.name, last.labs, last.version) == (judge.name, judge.labs, judge.version)
    _last_embedded = last if last and is_same else judge
    return _last_embedded


def _response(given: Location | Response, name: str | None, problem: Problem) -> Response:
    if isinstance(given, Response):
        return given
    path = Path(given)
    return Response(problem_id=problem.id, model=name or path.resolve().name, text=read_deliverables(path))


def _run(given: Location | Response) -> Run:
    if isinstance(given, Response):
        return Run(model=given.model)
    return read_run(Path(given).parent if Path(given).name == "output" else Path(given))


def _free_judge(court: Court, problem: Problem, authors: dict[str, str | None]) -> str:
    """A lone judge needs no lab of its own when neither author's is known."""
    known, judges = court.of_known_labs(authors), list(court.settings.judges)
    if len(judges) == 1 and not any(known.values()):
        return judges[0]
    return Bench(court.settings, models=known).judges_for(problem.id, *known)[0]
