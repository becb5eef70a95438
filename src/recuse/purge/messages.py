"""Errors and caches. They can quote a row and do not say whose it is, so every dataset's go."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from recuse.purge.compact import compact
from recuse.purge.subject import Removal, counted, remove
from recuse.workspace import Workspace

_OF_RUNS = "event LIKE 'prefect.flow-run.%' OR event LIKE 'prefect.task-run.%' OR event LIKE 'prefect.log.%'"
_WENT_WELL = "type IN ('COMPLETED', 'CANCELLED')"
_PREFECT = (
    # Prefect logs a run's last state, with its error, as mere information.
    "DELETE FROM log WHERE level >= 30 OR message LIKE '%in state %'",
    "DELETE FROM artifact WHERE key LIKE '%-halted'",
    "DELETE FROM artifact_collection WHERE key LIKE '%-halted'",
    f"UPDATE flow_run_state SET message = NULL, data = NULL WHERE NOT {_WENT_WELL}",
    f"UPDATE task_run_state SET message = NULL, data = NULL WHERE NOT {_WENT_WELL}",
    f"DELETE FROM event_resources WHERE event_id IN (SELECT id FROM events WHERE {_OF_RUNS})",
    f"DELETE FROM events WHERE {_OF_RUNS}",
)


def removals(workspace: Workspace) -> Iterator[Removal]:
    if (database := workspace.state / "prefect/prefect.db").exists():
        yield Removal(
            "Prefect", "every run's warnings, errors, halt reports and events", partial(compact, database, _PREFECT)
        )
    logs = [*workspace.state.glob("logs/*"), *workspace.root.glob(".dvc/tmp/exps/run/*/*.out")]
    if logs := [path for path in logs if path.is_file() and path.stat().st_size]:
        yield Removal("logs", counted(file=len(logs)), partial(_empty, logs))
    if (note := workspace.artifacts / "run.json").exists():
        yield Removal("logs", "the last run's outcome", note.unlink)
    if (prepared := workspace.artifacts / "prepare").exists() and not (prepared / "train.jsonl").exists():
        yield Removal("logs", "the report of a failed validation", partial(remove, prepared))
    if (cases := user_cache_path("recuse") / "courtlistener").exists():
        yield Removal("caches", f"citations that were looked up, in {cases}", partial(remove, cases))


def _empty(logs: list[Path]) -> None:
    """A server may have them open."""
    for path in logs:
        os.truncate(path, 0)
