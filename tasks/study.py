"""A study keeps its own record of finished cells, so Prefect's cache is off."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from recuse.data.catalog import Catalog
from recuse.diagnostics.comparison import Trial
from recuse.stages.study import Cell, Study
from recuse.workspace import Workspace
from tasks.keys import hiding_keys


@task(cache_policy=NO_CACHE, task_run_name="version data")
@hiding_keys()
def sync_data(workspace: Workspace) -> None:
    Catalog(workspace).sync()


@task(cache_policy=NO_CACHE, task_run_name="{cell.arm}, seed {cell.settings.seed}")
@hiding_keys()
def run_cell(study: Study, cell: Cell) -> Trial:
    return study.trial(cell)


@task(cache_policy=NO_CACHE, task_run_name="report")
@hiding_keys()
def write_report(study: Study, trials: list[Trial]) -> Path:
    return study.report(trials)
