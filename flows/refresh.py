"""The leaderboard refresh."""

from typing import Any

from prefect import State, flow

from recuse.workspace import Workspace
from tasks.boards import refresh_board
from tasks.reporting import conclude, notify_of_crash, turn


@flow(name="recuse-refresh", flow_run_name="{profile}", persist_result=False, on_crashed=[notify_of_crash])
def refresh(profile: str = "default") -> State[Any]:
    """Rank the published checkpoint among the profile's present contestants, under its present judges."""
    workspace = Workspace.find()
    with turn(workspace, profile) as operations:
        return conclude(refresh_board(workspace, profile), profile, operations)
