"""The workspace's own MLflow store: runs with their artifacts and tables, registered versions, and traces."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from recuse.purge.subject import Removal, Subject, counted, remove
from recuse.workspace import Workspace


def _all(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        yield from (page := search(page_token=page.token))


def _parent(run: Run) -> str:
    """The run of the whole pass. A study's cells can each have their own data, so each stands alone."""
    tags = run.data.tags
    return str(run.info.run_id if "recuse.study" in tags else tags.get("mlflow.parentRunId", run.info.run_id))


class Tracked:
    def __init__(self, workspace: Workspace, subject: Subject) -> None:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        uri = f"sqlite:///{workspace.state / 'mlflow.db'}"
        self._client, self._subject = MlflowClient(uri, uri), subject
        self._artifacts = workspace.state / "mlflow-artifacts"
        experiments = _all(partial(self._client.search_experiments, ViewType.ALL))
        self._experiments = [experiment.experiment_id for experiment in experiments]
        self._runs = list(_all(partial(self._client.search_runs, self._experiments, run_view_type=ViewType.ALL)))
        for run in self._runs:
            if (rollouts := self._folder(run.info.run_id) / "artifacts/rollouts.jsonl").exists():
                subject.note_training(run.info.run_id, subject.is_under(rollouts))

    def _folder(self, run_id: str) -> Path:
        return self._artifacts / run_id

    def _used(self, run: Run) -> bool:
        subject, tags = self._subject, run.data.tags
        return (
            subject.name in tags.get("recuse.datasets", "").split(",")
            or any(subject.trainings.get(key, False) for key in (run.info.run_id, tags.get("recuse.training_run", "")))
            or subject.is_under(self._folder(run.info.run_id))
        )

    def removals(self) -> Iterator[Removal]:
        passes = {_parent(run) for run in self._runs if self._used(run)}
        # A pass that only held the dataset out keeps its training.
        runs = [r for r in self._runs if _parent(r) in passes and self._subject.trainings.get(r.info.run_id, True)]
        ids = {run.info.run_id for run in runs}
        for version in _all(self._client.search_model_versions):
            if version.run_id in ids or self._subject.trainings.get(version.tags.get("recuse.training_run", "")):
                delete = partial(self._client.delete_model_version, version.name, version.version)
                yield Removal("MLflow", f"version {version.version} of the model {version.name}", delete)
        for experiment in self._experiments:
            found = _all(partial(self._client.search_traces, locations=[experiment], include_spans=False))
            traces = [t.info.trace_id for t in found if self._subject.owns(t.info.tags.get("problem", ""))]
            if traces:
                yield Removal("MLflow", counted(trace=len(traces)), partial(self._delete_traces, experiment, traces))
        studies = {run.data.tags.get("mlflow.parentRunId", "") for run in runs if "recuse.study" in run.data.tags}
        if pages := [page for id_ in studies if (page := self._folder(id_) / "artifacts/index.html").exists()]:
            yield Removal("MLflow", counted(study_page=len(pages)), partial(remove, *pages))
        if runs:
            evidence_last = sorted(runs, key=lambda run: (self._used(run), _parent(run) == run.info.run_id))
            what = f"{counted(run=len(runs))}, with their metrics, tables and artifacts"
            yield Removal("MLflow", what, partial(self._delete_runs, [run.info.run_id for run in evidence_last]))

    def _delete_traces(self, experiment: str, traces: list[str]) -> None:
        for start in range(0, len(traces), 100):
            self._client.delete_traces(experiment, trace_ids=traces[start : start + 100])

    def _delete_runs(self, run_ids: list[str]) -> None:
        for run_id in run_ids:
            remove(self._folder(run_id))
            # `delete_run` only hides a run. This is what `mlflow gc` calls.
            self._client._tracking_client.store._hard_delete_run(run_id)
