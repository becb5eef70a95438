"""The datasets in a workspace's `data/` folder.

Each is NAME.jsonl, with any recorded runs in responses/NAME.jsonl. Many tasks can share thousands of documents, which
are then kept once, under documents/NAME/.
"""

import shutil
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from recuse.errors import BadInput
from recuse.files import read_records, write_records
from recuse.records import Document, Problem, Response, digest

STARTER, OPEN_STARTER = STARTERS = "starter", "starter-open"
MIN_SHARED_CHARACTERS = 100_000


class _StoredProblem(Problem):
    shared_documents: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")] | None = None


def dataset_path(data: Path, name: str) -> Path:
    return data / f"{name}.jsonl"


def responses_path(data: Path, name: str) -> Path:
    return data / "responses" / f"{name}.jsonl"


def _shared_folder(path: Path) -> Path:
    return path.parent / "documents" / path.stem


def dataset_names(data: Path) -> list[str]:
    return sorted(path.stem for path in data.glob("*.jsonl"))


def write_dataset(data: Path, name: str, problems: Sequence[Problem], responses: Sequence[Response] = ()) -> None:
    path = dataset_path(data, name)
    files = {}
    for documents, uses in Counter(problem.documents for problem in problems).items():
        if uses > 1 and sum(len(document.text) for document in documents) >= MIN_SHARED_CHARACTERS:
            files[documents] = digest([document.model_dump() for document in documents])[:16]
            write_records(_shared_folder(path) / f"{files[documents]}.jsonl", documents)

    def stored(problem: Problem) -> Problem:
        if file := files.get(problem.documents):
            return _StoredProblem.model_validate(dict(problem) | {"documents": (), "shared_documents": file})
        return problem

    write_records(path, map(stored, problems))
    for old in _shared_folder(path).glob("*.jsonl"):
        if old.stem not in files.values():
            old.unlink()
    if responses:
        write_records(responses_path(data, name), responses)
    else:
        responses_path(data, name).unlink(missing_ok=True)


def remove_dataset(data: Path, name: str) -> None:
    dataset_path(data, name).unlink(missing_ok=True)
    responses_path(data, name).unlink(missing_ok=True)
    if (shared := _shared_folder(dataset_path(data, name))).is_dir():
        shutil.rmtree(shared)


def read_problems(path: Path) -> list[Problem]:
    """Any file of problems, a dataset's included."""

    @cache
    def shared(file: str) -> tuple[Document, ...]:
        if not (source := _shared_folder(path) / f"{file}.jsonl").is_file():
            raise BadInput(f"{path} needs its documents, {source}. Copy that too, or run `recuse data sync`.")
        return tuple(read_records(source, Document))

    problems = []
    for row in read_records(path, _StoredProblem):
        fields = dict(row)
        if file := fields.pop("shared_documents"):
            fields["documents"] = shared(file)
        problems.append(Problem.model_construct(**fields))
    return problems


def load_responses(data: Path, problems: Sequence[Problem]) -> list[Response]:
    """The runs that were added with these problems."""
    ids = {problem.id for problem in problems}
    paths = [path for name in dataset_names(data) if (path := responses_path(data, name)).exists()]
    return [response for path in paths for response in read_records(path, Response) if response.problem_id in ids]


def load_problems(data: Path, datasets: Sequence[str], tasks: Sequence[str]) -> list[Problem]:
    """With no dataset named, all that were added, or the starter set when none was."""
    present = dataset_names(data)
    chosen = dict.fromkeys(
        datasets or [name for name in present if name not in STARTERS] or [name for name in present if name == STARTER]
    )
    if not chosen:
        raise BadInput("data/: rule not_empty: there is no dataset. Run `recuse data sync`.")
    if missing := [name for name in chosen if name not in present]:
        raise BadInput(f"data.datasets: there is no {', '.join(missing)}. There are: {', '.join(present)}.")
    problems = []
    for name in chosen:
        rows = read_problems(dataset_path(data, name))
        if not rows:
            raise BadInput(f"data/{name}.jsonl: rule not_empty: there are no rows.")
        for number, problem in enumerate(rows, 1):
            stored = f"data/{name}.jsonl, row {number}"
            origin = f"{problem.origin} ({stored})" if problem.origin else stored
            problems.append(problem.model_copy(update={"origin": origin}))
    known = sorted({problem.task for problem in problems})
    if missing := [task for task in tasks if task not in known]:
        raise BadInput(f"data.tasks: there is no {', '.join(missing)}. There are: {', '.join(known)}.")
    return [problem for problem in problems if not tasks or problem.task in tasks]
