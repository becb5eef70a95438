"""MLflow: one parent run for a pass through the pipeline, and a child for each stage that ran."""

import logging
import math
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from recuse.errors import RecuseError
from recuse.profiles import flatten
from recuse.records import digest
from recuse.workspace import Workspace

EXPERIMENT = "recuse"
MAX_PARAM_CHARACTERS = 500

Status = Literal["FINISHED", "FAILED", "KILLED"]


def _key(name: str) -> str:
    """MLflow allows few characters in a key, and treats it as a path."""
    return re.sub(r"[^\w. -]", "_", name)[:250]


def _param(value: Any) -> str:
    text = str(value)
    if len(text) <= MAX_PARAM_CHARACTERS:
        return text
    return f"{text[: MAX_PARAM_CHARACTERS - 50]}... [excerpt; hash {digest(text)[:12]}]"


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    def log_params(self, values: dict[str, Any]) -> None:
        params = {_key(key): _param(value) for key, value in flatten(values).items()}
        self.client.log_batch(self.id, params=[Param(*param) for param in params.items()])

    def log_metrics(self, values: dict[str, Any], step: int = 0) -> None:
        """Log the numbers among nested values. An undefined one leaves a gap, and is not a zero."""
        now = int(time.time() * 1000)
        metrics = [
            Metric(_key(key), value, now, step)
            for key, value in flatten(values).items()
            if isinstance(value, int | float) and math.isfinite(value)
        ]
        self.client.log_batch(self.id, metrics=metrics)

    def tag(self, tags: Mapping[str, str | None]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(key, value) for key, value in tags.items() if value])

    def attach(self, *paths: Path) -> None:
        for path in paths:
            self.client.log_artifact(self.id, str(path))

    def close(self, status: Status) -> None:
        self.client.set_terminated(self.id, status)


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        self._workspace_tag = digest(os.uname().nodename, str(workspace.root))[:16]
        configured = os.environ.get("MLFLOW_TRACKING_URI")
        artifacts = None if configured else str(workspace.state / "mlflow-artifacts")
        workspace.state.mkdir(exist_ok=True)
        try:
            # Processes that create MLflow's schema at the same time leave it corrupt.
            with FileLock(workspace.state / "mlflow.lock"):
                self.client = MlflowClient(configured or f"sqlite:///{workspace.state / 'mlflow.db'}")
                found = self.client.get_experiment_by_name(EXPERIMENT)
                self._experiment = (
                    found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts)
                )
        except MlflowException as error:
            where = "MLFLOW_TRACKING_URI" if configured else "state/mlflow.db"
            raise RecuseError(f"Cannot open the MLflow store at {where}: {error}") from error

    def start(self, name: str, parent: str | None = None) -> Run:
        tags = {"recuse.workspace": self._workspace_tag} | ({"mlflow.parentRunId": parent} if parent else {})
        return self.run(self.client.create_run(self._experiment, tags=tags, run_name=name).info.run_id)

    def run(self, run_id: str) -> Run:
        return Run(self.client, run_id)

    def close_abandoned(self) -> None:
        """Only the holder of the workspace lock may call this: then no open run of the workspace is alive."""
        query = f"attributes.status = 'RUNNING' and tags.`recuse.workspace` = '{self._workspace_tag}'"
        for run in self.client.search_runs([self._experiment], query):
            self.run(run.info.run_id).close("KILLED")
