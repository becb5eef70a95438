"""`recuse data`."""

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.output import Json, command

if TYPE_CHECKING:
    from recuse.data.catalog import Catalog, Kind

app = typer.Typer(help="Add, list, remove and version datasets.", no_args_is_help=True)
add = typer.Typer(help="Add a dataset. Runs then use what was added in place of the starter set.", no_args_is_help=True)
app.add_typer(add, name="add")

Tasks = Annotated[list[str] | None, typer.Option("--task", help="Only this task. Can be repeated.")]
Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", help="Only this provider may see the dataset. Can be repeated. Or `none`, or `any`."),
]


def _catalog() -> "Catalog":
    from recuse.data.catalog import Catalog
    from recuse.workspace import Workspace

    return Catalog(Workspace.find())


def _add(
    name: str,
    kind: "Kind",
    path: Path | None,
    tasks: list[str] | None,
    providers: list[str] | None,
    as_json: bool,
    skip_unreadable: bool = False,
) -> None:
    with command(as_json) as result:
        chosen = list(dict.fromkeys(tasks or []))
        problems, responses = _catalog().add(name, kind, path, chosen, providers or [], skip_unreadable=skip_unreadable)
        counts, permitted = Counter(problem.task for problem in problems), problems[0].providers
        result.data = {
            "dataset": name,
            "rows": counts.total(),
            "tasks": counts,
            "responses": len(responses),
            "providers": permitted,
        }
        lines = [f"Added {name}: {counts.total():,} rows in {len(counts):,} task{'s' * (len(counts) > 1)}."]
        if responses:
            judge = f"recuse judge data/{name}.jsonl data/responses/{name}.jsonl"
            lines.append(f"Runs: {len(responses):,}. Judge them with `{judge}`.")
        if permitted is not None:
            lines.append(f"Providers that may see it: {', '.join(permitted) or 'none'}.")
        result.text = "\n".join([*lines, "Commit data.dvc and sources.yaml to keep this version."])


@add.command()
def legalbench(
    folder: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="A folder of tasks, in place of the hub.")
    ] = None,
    tasks: Tasks = None,
    name: Annotated[str, typer.Option(help="The dataset's name.")] = "legalbench",
    providers: Providers = None,
    as_json: Json = False,
) -> None:
    """Add LegalBench's yes/no tasks."""
    _add(name, "legalbench", folder, tasks, providers, as_json)


@add.command()
def lab(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder with tasks/, and results/ if there are runs.")
    ],
    tasks: Tasks = None,
    name: Annotated[str, typer.Option(help="The dataset's name.")] = "lab",
    providers: Providers = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Report unreadable documents, and go on without them.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Add the Legal Agent Benchmark's tasks, documents and runs."""
    _add(name, "lab", folder, tasks, providers, as_json, skip_unreadable)


@add.command()
def table(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines or xlsx, with question and answer columns.")],
    name: Annotated[str | None, typer.Option(help="The dataset's name. By default, the file's.")] = None,
    providers: Providers = None,
    as_json: Json = False,
) -> None:
    """Add your own yes/no or multiple-choice questions."""
    _add(name or re.sub(r"[^\w.-]+", "-", file.stem).strip("-."), "table", file, None, providers, as_json)


@app.command("list")
def list_datasets(as_json: Json = False) -> None:
    """Show each dataset's tasks and rows."""
    with command(as_json) as result:
        from recuse.data.datasets import dataset_names, dataset_path, read_problems
        from recuse.workspace import Workspace

        data = Workspace.find().data
        datasets = {
            name: Counter(problem.task for problem in read_problems(dataset_path(data, name)))
            for name in dataset_names(data)
        }
        result.data = {"datasets": [{"dataset": n, "rows": c.total(), "tasks": c} for n, c in datasets.items()]}
        lines = []
        for name, counts in datasets.items():
            lines += [f"{name}: {counts.total():,} rows", *(f"  {task}: {n:,}" for task, n in counts.items())]
        result.text = "\n".join(lines) or "There is no dataset. Run `recuse data sync`."


@app.command()
def remove(name: str, as_json: Json = False) -> None:
    """Take a dataset out of data/. Its source, and DVC's earlier versions, stay."""
    with command(as_json) as result:
        _catalog().remove(name)
        result.data, result.text = {"removed": name}, f"Removed {name}."


@app.command()
def sync(as_json: Json = False) -> None:
    """Pull data/, take in sources that changed, and update data.dvc."""
    with command(as_json) as result:
        from recuse.versioning import data_hash

        catalog = _catalog()
        catalog.sync()
        result.data = {"data_hash": data_hash(catalog.workspace)}
        result.text = f"data/ is at {result.data['data_hash']}."
