"""MLflow: one parent run for a pass through the pipeline, and a child for each stage that ran."""

import json
import logging
import math
import os
import re
import secrets
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, Span, TraceInfo, TraceLocation, TraceState
from mlflow.exceptions import MlflowException
from mlflow.tracing.client import TracingClient

from recuse.errors import RecuseError
from recuse.profiles import flatten
from recuse.records import Step, Verdict, digest
from recuse.redaction import redact
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)

EXPERIMENT = "recuse"
MAX_PARAM_CHARACTERS = 500
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)

Status = Literal["FINISHED", "FAILED", "KILLED"]


class TrackingFailed(RecuseError):
    pass


@contextmanager
def reaching_mlflow() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        where = "server at MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else "store in state/"
        advice = "Finished work is kept, so run again when it is back."
        raise TrackingFailed(redact(f"MLflow's {where} failed. {advice} The cause: {error}")) from None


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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        self.close("FINISHED" if kind is None else "KILLED" if kind is KeyboardInterrupt else "FAILED")

    def log_params(self, values: dict[str, Any]) -> None:
        params = {_key(key): _param(value) for key, value in flatten(values).items()}
        self.client.log_batch(self.id, params=[Param(*param) for param in params.items()])

    def log_metrics(self, values: dict[str, Any]) -> None:
        self.log_steps({0: values})

    def log_steps(self, steps: Mapping[int, dict[str, Any]]) -> None:
        """Log the numbers among each step's nested values. An undefined one leaves a gap, and is not a zero."""
        now = int(time.time() * 1000)
        metrics = [
            Metric(_key(key), value, now, step)
            for step, values in steps.items()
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


class Traces:
    """Writes the calls behind a verdict as a trace of a run. Safe to call from threads."""

    def __init__(self, run: Run) -> None:
        # MLflow's tracing functions write to a global store, and setting that changes the process's environment.
        self._client = TracingClient(run.client.tracking_uri)
        self._run, self._experiment = run.id, run.client.get_run(run.id).info.experiment_id
        self._lock = threading.Lock()

    def __call__(self, verdict: Verdict, steps: Sequence[Step]) -> None:
        trace_id, match = f"tr-{secrets.token_hex(16)}", f"{verdict.model_a} against {verdict.model_b}"
        whole = Step(
            name=f"{verdict.judge}: {match}",
            kind="model",
            started=min(step.started for step in steps),
            ended=max(step.ended for step in steps),
            asked=f"{verdict.problem_id}: {match}",
            answered=f"{verdict.outcome}: {verdict.failure or verdict.reasons}\n\n{verdict.scratchpad}",
            failure=verdict.failure,
            cost_usd=verdict.cost_usd,
        )
        root = _span(trace_id, whole, None)
        tags = {"mlflow.traceName": whole.name, "problem": verdict.problem_id, "outcome": verdict.outcome}
        info = TraceInfo(
            trace_id=trace_id,
            trace_location=TraceLocation.from_experiment_id(self._experiment),
            request_time=int(whole.started * 1000),
            execution_duration=int((whole.ended - whole.started) * 1000),
            state=TraceState.ERROR if verdict.failure else TraceState.OK,
            request_preview=whole.asked[:MAX_PARAM_CHARACTERS],
            response_preview=whole.answered[:MAX_PARAM_CHARACTERS],
            trace_metadata={"mlflow.sourceRun": self._run, "mlflow.trace_schema.version": "3"},
            tags={key: value[:250] for key, value in tags.items()},
        )
        try:
            with self._lock:
                self._client.start_trace(info)
                self._client.log_spans(self._experiment, [root, *(_span(trace_id, s, root.span_id) for s in steps)])
        except MlflowException as error:  # a verdict that was paid for is worth more than its trace
            logger.warning("The trace of %s was not written: %s", whole.asked, error)


def _span(trace_id: str, step: Step, parent: str | None) -> Span:
    attributes: dict[str, object] = {
        "mlflow.traceRequestId": trace_id,
        "mlflow.spanType": "AGENT" if parent is None else {"model": "LLM", "tool": "TOOL"}[step.kind],
        "mlflow.spanInputs": step.asked,
        "mlflow.spanOutputs": step.answered,
        "cost_usd": step.cost_usd,
    }
    if total := step.input_tokens + step.output_tokens:
        usage = step.model_dump(include={"input_tokens", "output_tokens"})
        attributes["mlflow.chat.tokenUsage"] = usage | {"total_tokens": total}
    return Span.from_dict(
        {
            "trace_id": trace_id,
            "span_id": secrets.token_hex(8),
            "parent_span_id": parent,
            "name": step.name,
            "start_time_unix_nano": int(step.started * 1e9),
            "end_time_unix_nano": int(step.ended * 1e9),
            "status": {"code": "ERROR" if step.failure else "OK", "message": step.failure or ""},
            "attributes": {key: json.dumps(value) for key, value in attributes.items()},
        }
    )


def _local_store(path: Path) -> str:
    """MLflow cannot open a file whose schema it did not finish, so a new one is made under another name."""
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            MlflowClient(f"sqlite:///{scratch}/new.db").get_experiment_by_name(EXPERIMENT)
            with closing(sqlite3.connect(f"{scratch}/new.db")) as new:
                new.execute("VACUUM INTO ?", [f"{scratch}/whole.db"])
            Path(scratch, "whole.db").replace(path)
    return f"sqlite:///{path}"


def _follow_move(store: Path, old: str, new: str) -> None:
    """MLflow keeps absolute paths, so a workspace that was moved or copied would use the files of the old folder."""
    with closing(sqlite3.connect(store, timeout=60)) as connection, connection:
        for table, column in _PATH_COLUMNS:
            moved = f"{column} = :new || substr({column}, length(:old) + 1)"
            connection.execute(f"UPDATE {table} SET {moved} WHERE instr({column}, :old) = 1", {"old": old, "new": new})


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        self._workspace_tag = digest(os.uname().nodename, str(workspace.root))[:16]
        configured = os.environ.get("MLFLOW_TRACKING_URI")
        artifacts = None if configured else str(workspace.state / "mlflow-artifacts")
        workspace.state.mkdir(exist_ok=True)
        # Processes that create MLflow's schema at the same time leave it corrupt.
        with FileLock(workspace.state / "mlflow.lock"), reaching_mlflow():
            self.client = MlflowClient(configured or _local_store(workspace.state / "mlflow.db"))
            found = self.client.get_experiment_by_name(EXPERIMENT)
            if found and artifacts and found.artifact_location != artifacts:
                _follow_move(workspace.state / "mlflow.db", found.artifact_location, artifacts)
            kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not traces
            self._experiment = (
                found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts, kind)
            )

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
