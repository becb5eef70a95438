"""Where a review takes place."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlalchemy import Engine

from recuse.config import Settings
from recuse.files import write_text
from recuse.store.database import open_database
from recuse.workspace import Workspace

DEFAULT_PORT = 8765


@dataclass(frozen=True)
class Site:
    """Small enough to send to another process, which then opens the database for itself."""

    workspace: Workspace
    settings: Settings

    @property
    def database(self) -> Engine:
        return _database(self.workspace.state)

    @property
    def address(self) -> str:
        """The proxy's, or else where the app was last served."""
        last = self._address_file.read_text(encoding="utf-8") if self._address_file.exists() else None
        return (self.settings.review.url or last or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/")

    def link(self, secret: str) -> str:
        """A browser sends nobody what follows the `#`, so the secret stays out of every log."""
        return f"{self.address}/signin#{secret}"

    def served_at(self, local: str) -> None:
        write_text(self._address_file, self.settings.review.url or local)

    @property
    def _address_file(self) -> Path:
        return self.workspace.state / "review-address.txt"


@cache
def _database(state: Path) -> Engine:
    return open_database(state)
