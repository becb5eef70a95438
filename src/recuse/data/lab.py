"""The Legal Agent Benchmark: tasks with their documents and expert rubrics, and the runs of agents on them."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from recuse.errors import BadInput
from recuse.files import parse_record
from recuse.formats.documents import document_files, read_document, read_documents
from recuse.formats.tables import read_text
from recuse.records import Document, Problem, Response

logger = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)
MAX_REPORTED = 10


class _Criterion(BaseModel):
    title: str = ""
    match_criteria: str = ""


class _Task(BaseModel):
    instructions: str
    criteria: list[_Criterion] = []
    docs_dir: str | None = None


class Run(BaseModel):
    model: str | None = None
    task: str | None = None
    reasoning_effort: str | None = None

    def named(self, model: str) -> str:
        return f"{model} ({self.reasoning_effort})" if self.reasoning_effort else model


def read_run(folder: Path) -> Run:
    """What the config.json beside `output/` says."""
    is_given = (folder / "output").is_dir() and (folder / "config.json").exists()
    return _read_json(folder / "config.json", Run) if is_given else Run()


def read_task(folder: Path) -> Problem:
    """One task's folder. Any unreadable document is an error."""
    documents = _documents(_documents_folder(folder), skip_unreadable=False)
    name = next(iter(task_folders(folder)))
    return _problem(folder, f"lab/{name}", name, documents)


def read_deliverables(path: Path) -> str:
    """One file, a folder of them, or a run's folder, as one text. Several files each get a heading."""
    if not path.is_dir():
        return read_document(path).text
    folder = path / "output" if (path / "output").is_dir() else path
    if folder.resolve().name != "output" and (runs := run_folders(folder)):
        if runs[0] == folder:
            raise BadInput(f"{path} is a run with no output/ folder, so it holds no deliverable.")
        raise BadInput(f"{path} holds runs, not one response. Name one:{_listed(list(map(str, runs)))}")
    documents = _documents(folder, skip_unreadable=False)
    if not documents:
        raise BadInput(f"{path} holds no deliverable.")
    if len(documents) == 1:
        return documents[0].text
    return "\n\n".join(f"# {document.name}\n\n{document.text}" for document in documents)


def read_tasks(root: Path, dataset: str, tasks: Sequence[str] = (), *, skip_unreadable: bool = False) -> list[Problem]:
    """A problem's task is its folder's path under `tasks/`. Shared documents are read once."""
    read: dict[Path | None, tuple[Document, ...]] = {}
    problems = []
    for task, folder in task_folders(root, tasks).items():
        if (source := _documents_folder(folder)) not in read:
            read[source] = _documents(source, skip_unreadable)
        problems.append(_problem(folder, f"{dataset}/{task}", task, read[source]))
    if bare := [problem.task for problem in problems if not problem.documents]:
        logger.warning("No fact can be checked in tasks without documents:%s", _listed(bare))
    return problems


def read_responses(root: Path, problems: Sequence[Problem]) -> list[Response]:
    """The runs on these problems, from the benchmark or its `results/`. An unreadable one is reported and left out."""
    ids = {problem.task: problem.id for problem in problems}
    known = list(task_folders(root) if (root / "tasks").is_dir() else ids)
    responses: dict[tuple[str, str], Response] = {}
    for run in run_folders(root):
        try:
            task, model = _identity(run, run.relative_to(_results(root)).parts, known)
            if task not in ids:
                continue
            response = Response(problem_id=ids[task], model=model, text=read_deliverables(run / "output"))
        except BadInput as error:
            logger.warning("The run %s is left out: %s", run, error)
            continue
        if (task, model) in responses:
            logger.warning("%s has several runs on %s. The last by name is kept: %s.", model, task, run)
        responses[task, model] = response
    return list(responses.values())


def task_folders(root: Path, tasks: Sequence[str] = ()) -> dict[str, Path]:
    """A task is chosen by its path, or by any folders along it, such as its practice area or its slug."""
    top = root / "tasks" if (root / "tasks").is_dir() else root
    # Slugs repeat, so part of the benchmark keeps its whole names, or it would take another task's runs.
    here = top.resolve()
    start = next((here.relative_to(above) for above in (here, *here.parents) if above.name == "tasks"), Path())
    found = {
        "/".join((start / folder.relative_to(top)).parts) or here.name: folder
        for folder in _folders_with(top, "task.json")
    }
    if not found:
        raise BadInput(f"{root} holds no task: each is a folder with task.json, under tasks/.")
    chosen = {wanted: [task for task in found if f"/{wanted.strip('/')}/" in f"/{task}/"] for wanted in tasks}
    if missing := [wanted for wanted, matches in chosen.items() if not matches]:
        raise BadInput(f"{root} has no task {', '.join(missing)}. It has:{_listed(list(found))}")
    return {task: found[task] for matches in chosen.values() for task in matches} or found


def run_folders(root: Path) -> list[Path]:
    return list(_folders_with(_results(root), "output", "config.json", "scores.json"))


def _results(root: Path) -> Path:
    return root / "results" if (root / "results").is_dir() or (root / "tasks").is_dir() else root


def source_files(root: Path, tasks: Sequence[str]) -> list[Path]:
    """Every file that reading the tasks and their runs may open."""
    folders, runs = task_folders(root, tasks).values(), run_folders(root)
    files = [*(folder / "task.json" for folder in folders), *(run / "config.json" for run in runs)]
    for holder in dict.fromkeys([*map(_documents_folder, folders), *(run / "output" for run in runs)]):
        files += document_files(holder) if holder and holder.is_dir() else []
    return [file for file in files if file.is_file()]


def _folders_with(top: Path, *names: str) -> Iterator[Path]:
    for folder, children, files in os.walk(top):
        if {*children, *files} & set(names):
            yield Path(folder)
            children[:] = set(children) - {"documents", "output", "workspace"}
        children[:] = sorted(child for child in children if not child.startswith("."))


def _read_json(path: Path, kind: type[M]) -> M:
    return parse_record(kind, read_text(path).encode(), str(path))


def _documents_folder(folder: Path) -> Path | None:
    named, here = _read_json(folder / "task.json", _Task).docs_dir, folder.resolve()
    source = (here / (named or "documents")).resolve()
    # A task from elsewhere must not get the user's other files sent to a judge.
    limit = next((parent for parent in here.parents if parent.name == "tasks"), here.parent)
    if not source.is_relative_to(limit):
        raise BadInput(f"{folder}: its documents, {source}, are outside {limit}. Move them in.")
    if named and not source.is_dir():
        raise BadInput(f"{folder / 'task.json'}: docs_dir names {source}, which is not a folder.")
    return source if source.is_dir() else None


def _documents(folder: Path | None, skip_unreadable: bool) -> tuple[Document, ...]:
    documents, unreadable = read_documents(folder) if folder else ([], [])
    if unreadable and not skip_unreadable:
        raise BadInput(f"Mend or remove these files:{_listed(unreadable)}")
    for message in unreadable:
        logger.warning("Left out: %s", message)
    return tuple(documents)


def _problem(folder: Path, problem_id: str, name: str, documents: tuple[Document, ...]) -> Problem:
    task = _read_json(folder / "task.json", _Task)
    points = ("\n".join(dict.fromkeys([c.title.strip(), c.match_criteria.strip()])).strip() for c in task.criteria)
    return Problem(
        id=problem_id,
        task=name,
        instructions=task.instructions,
        documents=documents,
        choices=(),
        rubric=tuple(filter(None, points)),
        practice_area=name.partition("/")[0] if "/" in name else None,
        origin=f"{name}/task.json",
    )


def _identity(run: Path, parts: Sequence[str], tasks: Sequence[str]) -> tuple[str, str]:
    """A run's task and model, from its config.json, or else from its id: the task, then the model."""
    config = read_run(run)
    task, model = config.task if config.task in tasks else None, config.model
    for end in range(len(parts) - 1, 0, -1):
        if task and model:
            break
        path = f"/{'/'.join(parts[:end])}"
        matches = [t for t in tasks if f"/{t}".endswith(path) or path.endswith(f"/{t}")]
        if len(matches) == 1:
            task, model = task or matches[0], model or parts[end]
    if not task:
        raise BadInput("neither its config.json nor its path names one of the tasks.")
    return task, config.named(model or run.name)


def _listed(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MAX_REPORTED:,} more"] if len(items) > MAX_REPORTED else []
    return "".join(f"\n  {item}" for item in [*items[:MAX_REPORTED], *more])
