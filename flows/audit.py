"""The judge audit."""

from typing import Any

from prefect import State, flow

from recuse.workspace import Workspace
from tasks.boards import audit_judges
from tasks.reporting import conclude, notify_of_crash, turn


@flow(name="recuse-audit", flow_run_name="{profile}", persist_result=False, on_crashed=[notify_of_crash])
def audit(profile: str = "default") -> State[Any]:
    """Judge some published match-ups afresh, and look for drift and bias."""
    workspace = Workspace.find()
    with turn(workspace, profile) as operations:
        return conclude(audit_judges(workspace, profile), profile, operations)
