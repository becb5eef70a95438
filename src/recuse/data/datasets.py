"""The datasets in a workspace's `data/` folder: one file of problems each."""

from collections.abc import Sequence
from pathlib import Path

from recuse.errors import BadInput
from recuse.files import read_records
from recuse.records import Problem

STARTER = "starter"


def dataset_path(data: Path, name: str) -> Path:
    return data / f"{name}.jsonl"


def dataset_names(data: Path) -> list[str]:
    return sorted(path.stem for path in data.glob("*.jsonl"))


def load_problems(data: Path, datasets: Sequence[str], tasks: Sequence[str]) -> list[Problem]:
    """With no dataset named, all that were added, or the starter set when none was."""
    present = dataset_names(data)
    chosen = dict.fromkeys(datasets or [name for name in present if name != STARTER] or present)
    if not chosen:
        raise BadInput("data/: rule not_empty: there is no dataset. Run `recuse data sync`.")
    if missing := [name for name in chosen if name not in present]:
        raise BadInput(f"data.datasets: there is no {', '.join(missing)}. There are: {', '.join(present)}.")
    problems = []
    for name in chosen:
        rows = read_records(dataset_path(data, name), Problem)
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
