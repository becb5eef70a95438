"""`recuse run` and `recuse stage`."""

import logging
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.errors import BadInput, Halted, RecuseError
from recuse.stages import STAGES

if TYPE_CHECKING:
    from recuse.workspace import Workspace

_STARTUP_TIMEOUT = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"


def run(
    profile: Annotated[str, typer.Argument(help="A file of configs/, without .yaml.")] = "default",
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Run the pipeline: prepare, evaluate, train, diagnose, gate, rank and publish."""
    with command(as_json) as result:
        from recuse.cli.summary import summarise
        from recuse.profiles import parse_overrides
        from recuse.stages.driver import select_profile
        from recuse.stages.outputs import Outputs
        from recuse.workspace import Workspace

        workspace, overrides = Workspace.find(), parse_overrides(assignments or [])
        with workspace.lock():
            select_profile(workspace, profile, overrides)  # a mistake should not wait for Prefect to start
            push_error = None
            try:
                _run_flow(workspace, profile, overrides)
            except RecuseError as error:
                if Outputs(workspace).read_note().status in ("running", "failed"):
                    raise
                push_error = None if isinstance(error, Halted) else error
            summarise(workspace, result)
            if push_error:  # the stages had ended, and their outcome stands
                result.data["error"] = str(push_error)
                result.text += f"\n\nError: {push_error}"
                result.exit_status = result.exit_status or push_error.exit_status


def _run_flow(workspace: "Workspace", profile: str, overrides: dict[str, Any]) -> None:
    # A failure comes back as an exception and is printed once. Prefect's server still gets the logs.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if not os.environ.get("PREFECT_API_URL"):
        os.environ["PREFECT_HOME"] = str(workspace.state / "prefect")
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        os.environ.setdefault(_STARTUP_TIMEOUT, "180")
    logging.getLogger(__name__).info("Running the %s profile.", profile)
    sys.path.insert(0, str(workspace.root))
    try:
        import_module("flows.pipeline").pipeline(profile, overrides)
    except RuntimeError as error:
        if "ephemeral Prefect API server" in str(error):
            raise RecuseError(f"Prefect's server did not start in time. Raise {_STARTUP_TIMEOUT}.") from error
        if "Failed to reach API" in str(error):
            raise RecuseError("No Prefect server answers at PREFECT_API_URL. Start it, or unset that.") from error
        raise


def stage(name: Annotated[str, typer.Argument(help=", ".join(STAGES))]) -> None:
    """Run one stage, whether or not it is up to date. DVC calls this."""
    with command() as result:
        from recuse.stages.execute import execute
        from recuse.workspace import Workspace

        if name not in STAGES:
            raise BadInput(f"There is no stage {name!r}. There are: {', '.join(STAGES)}.")
        workspace = Workspace.find()
        if not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        try:
            execute(workspace, name)
        except RecuseError as error:
            if not workspace.held_by_caller:
                raise
            result.exit_status = error.exit_status  # the run that started this stage reports the error
