"""Datasets, tables and plots on an MLflow run."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from recuse.files import file_hash
from recuse.tracking import Run


def log_dataset(run: Run, path: Path, context: str) -> None:
    """A file of rows, by its hash and size. Its text is not sent."""
    with path.open("rb") as rows:
        profile = json.dumps({"num_rows": sum(1 for _ in rows)})
    dataset = Dataset(path.stem, file_hash(path)[:12], "local", json.dumps({"uri": str(path)}), profile=profile)
    run.client.log_inputs(run.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])])


def log_table(run: Run, rows: Sequence[Mapping[str, Any]], name: str) -> None:
    if rows:
        run.client.log_table(run.id, {column: [row[column] for row in rows] for column in rows[0]}, name)


def log_figure(run: Run, figure: Any, name: str) -> None:
    run.client.log_figure(run.id, figure, name)
