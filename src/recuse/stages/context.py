"""What a stage is given."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Engine

from recuse.config import Settings
from recuse.stages.outputs import Outputs
from recuse.store.database import open_database
from recuse.tracking import Run
from recuse.workspace import Workspace


@dataclass(frozen=True)
class Stage:
    workspace: Workspace
    outputs: Outputs
    profile: str
    settings: Settings
    run: Run
    parent: Run

    @cached_property
    def database(self) -> Engine:
        return open_database(self.workspace.state)
