"""`recuse.compare`, and the judging of many match-ups from files. Both work outside a workspace."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from itertools import combinations
from pathlib import Path
from typing import Any, get_args

from recuse.config import Settings
from recuse.config.providers import Provider
from recuse.data.catalog import Catalog
from recuse.data.lab import read_deliverables
from recuse.environment import prepare_environment
from recuse.errors import BadInput
from recuse.judging.grm.judge import Tracer
from recuse.judging.inputs import documents_at, read_responses, read_task, read_tasks
from recuse.judging.matches import Matches, Matchup, decide
from recuse.judging.panel import Panel
from recuse.judging.recusal import Bench, labs_of
from recuse.profiles import DEFAULT, load_settings, merge, parse_overrides, read_mapping, read_params
from recuse.records import Comparison, Problem, Response, Verdict
from recuse.store.database import open_database
from recuse.store.verdicts import Verdicts, verdict_key
from recuse.workspace import Workspace

Location = str | Path


@dataclass(frozen=True)
class Court:
    """Where a command takes its settings from: the workspace that it is in, or else the profiles in the package."""

    settings: Settings
    workspace: Workspace | None

    @classmethod
    def find(cls, profile: str | None, overrides: Sequence[str], judges: Sequence[str]) -> "Court":
        prepare_environment()
        workspace, chosen = None, parse_overrides(overrides)
        with suppress(BadInput):
            workspace = Workspace.find()
        configs = (
            workspace.configs if workspace else Path(str(distribution("recuse").locate_file("recuse/template/configs")))
        )
        if workspace and profile is None:
            profile, current = read_params(workspace.root)
            chosen = merge(current, chosen)
        profile = profile or DEFAULT
        named = {name: _judge_named(name, configs) for name in judges}
        known = load_settings(configs, profile, chosen).judges if judges else {}
        if unknown := [name for name in judges if name not in known and not named[name]]:
            raise BadInput(f"There is no judge {unknown[0]!r}. Use one of {', '.join(known)}, or PROVIDER:MODEL.")
        others = {name: None for name in known if name not in judges}
        added = {name: entry for name, entry in named.items() if name not in known}
        return cls(load_settings(configs, profile, merge(chosen, {"judges": others | added})), workspace)

    @contextmanager
    def open(self, folder: Path | None, *, traced: bool = True) -> Iterator[tuple[Panel, Verdicts]]:
        """State is the workspace's. Outside one it goes under `folder`, or is dropped."""
        with ExitStack() as stack:
            kept = self.workspace or (folder and Workspace.at(folder))
            home = kept or Workspace.at(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            engine = open_database(home.state)
            stack.callback(engine.dispose)
            hosted = any(judge.kind == "grm" for judge in self.settings.judges.values())
            trace = (
                stack.enter_context(_traces(home))
                if kept and traced and hosted and self.settings.judging.traces
                else None
            )
            root = self.workspace.root if self.workspace else Path.cwd()
            yield stack.enter_context(Panel(self.settings, root, engine, trace)), Verdicts(engine)

    def restricted(self, problem: Problem, *paths: Path) -> Problem:
        """Files that a dataset was made from keep that dataset's permitted providers."""
        if self.workspace is None:
            return problem
        for source in Catalog(self.workspace).sources().values():
            place = (self.workspace.root / source.path).resolve() if source.path else None
            if place and source.providers is not None and any(_overlap(place, path.resolve()) for path in paths):
                both = [name for name in source.providers if problem.providers is None or name in problem.providers]
                problem = problem.model_copy(update={"providers": tuple(both)})
        return problem

    def lab_known(self, model: str) -> bool:
        with suppress(BadInput):
            return bool(labs_of(model, self.settings))
        return False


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
    problem = court.restricted(
        problem, *(Path(given) for given in (task, a, b, documents) if isinstance(given, Location))
    )
    (first, wrote_a), (second, wrote_b) = _response(a, problem), _response(b, problem)
    if first.model == second.model:
        first, second = (
            r.model_copy(update={"model": f"{r.model} ({side})"}) for r, side in ((first, "A"), (second, "B"))
        )
    comparison = Comparison(problem=problem, a=first, b=second)
    authors = {r.model: by if court.lab_known(by) else None for r, by in ((first, wrote_a), (second, wrote_b))}
    name = next(iter(court.settings.judges))
    if any(authors.values()) or len(court.settings.judges) > 1:
        name = Bench(court.settings, models=authors).judges_for(problem.id, *authors)[0]
    with court.open(None) as (panel, store):
        key = verdict_key(panel.judge(name), comparison)
        stored = store.get(key)
        return (
            stored.model_copy(update={"cost_usd": 0.0}) if stored else decide(panel.judge(name), comparison, store, key)
        )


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
    # The embedded judge writes nothing, so it has no style of its own to favour in a model of unknown origin.
    strict = any(judge.kind == "grm" for judge in court.settings.judges.values())
    names = sorted({model for _, *pair in matchups for model in pair})
    ids = {name: getattr(court.settings.contestants.get(name), "model", name) for name in names}
    bench = Bench(
        court.settings, models={n: m if m and (strict or court.lab_known(m)) else None for n, m in ids.items()}
    )
    with court.open(folder, traced=traced) as (panel, store):
        yield Matches(panel, bench, store, problems, answers), matchups, panel


def _judge_named(name: str, configs: Path) -> dict[str, Any] | None:
    """A judge that the profile lacks: `PROVIDER:MODEL`, or one of the frontier profile's."""
    provider, _, model = name.partition(":")
    if model and provider in get_args(Provider):
        return {"provider": provider, "model": model}
    frontier = configs / "frontier.yaml"
    entry: dict[str, Any] | None = read_mapping(frontier).get("judges", {}).get(name) if frontier.is_file() else None
    return entry


def _response(given: Location | Response, problem: Problem) -> tuple[Response, str]:
    """The response, and the model that wrote it as far as that is known."""
    if isinstance(given, Response):
        return given, given.model
    path, model = Path(given), ""
    with suppress(OSError, ValueError, LookupError, TypeError):
        model = str(json.loads((path / "config.json").read_bytes())["model"])
    return Response(problem_id=problem.id, model=path.resolve().name, text=read_deliverables(path)), model


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


@contextmanager
def _traces(home: Workspace) -> Iterator[Tracer]:
    from recuse.tracking import Traces, Tracker

    run = Tracker(home).start("judge")
    try:
        yield Traces(run)
    except BaseException:
        run.close("FAILED")
        raise
    run.close("FINISHED")
