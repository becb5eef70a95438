"""A grid of seeds and settings, one run after another. Cells that have finished are not run again."""

from pathlib import Path
from typing import Any

from prefect import flow

from recuse.diagnostics.comparison import Trial
from recuse.stages.study import Study, read_cells
from recuse.workspace import Workspace
from tasks.keys import load_keys
from tasks.study import run_cell, sync_data, write_report


@flow(name="recuse study", flow_run_name="{name}", persist_result=False)
def study(name: str, overrides: dict[str, Any] | None = None) -> tuple[list[Trial], Path]:
    workspace = Workspace.find()
    cells = read_cells(workspace, name, overrides or {})
    for cell in cells:
        load_keys(cell.settings.operations)
    sync_data(workspace)
    with Study.open(workspace, name) as opened:
        trials = [run_cell(opened, cell) for cell in cells]
        return trials, write_report(opened, trials)
