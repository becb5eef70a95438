"""Every check, in order."""

from collections.abc import Iterator
from pathlib import Path

from recuse.data.catalog import Catalog
from recuse.doctor import machine, servers
from recuse.doctor.checks import Check, attempt, failed, ok, warning
from recuse.errors import RecuseError
from recuse.judging.court import Court


def examine(court: Court, live_cap_usd: float | None = None) -> Iterator[Check]:
    """With a cap for each judge, it also trains and judges."""
    settings, workspace = court.settings, court.workspace
    yield ok("workspace", str(workspace.root) if workspace else "none here, so the profile is the packaged one")
    yield from machine.programs(settings)
    yield from machine.keys(settings)
    yield from machine.devices(settings)
    yield from machine.disk(workspace)
    if workspace:
        yield attempt("sources", lambda: _sources(Catalog(workspace)), "Mend sources.yaml.")
    yield from servers.servers(settings, workspace)
    try:
        yield from servers.remotes(workspace) if workspace else ()
    except RecuseError as error:
        yield failed("remotes", str(error), "Mend .dvc/config. `dvc doctor` says more.")
    if live_cap_usd is not None:
        from recuse.doctor import live

        root = workspace.root if workspace else Path.cwd()
        yield live.training(settings, root, workspace.state if workspace else root)
        yield from live.verdicts(settings, root, live_cap_usd)


def _sources(catalog: Catalog) -> Check | str:
    if absent := catalog.absent():
        paths = ", ".join(str(source.path) for source in absent.values())
        return warning(
            "sources", f"not on this machine: {paths}", "If a source has moved, correct its path in sources.yaml."
        )
    return "none is missing"
