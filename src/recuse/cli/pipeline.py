"""`recuse run` and `recuse stage`."""

import logging
from typing import Annotated

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.errors import BadInput, RecuseError
from recuse.stages import STAGES


def run(
    profile: Annotated[str, typer.Argument(help="A file of configs/, without .yaml.")] = "default",
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Run the pipeline: prepare, evaluate, train, diagnose, gate, rank and publish."""
    with command(as_json) as result:
        from recuse.cli.flows import run_flow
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
                logging.getLogger(__name__).info("Running the %s profile.", profile)
                state = run_flow(workspace, "flows.pipeline", "pipeline", profile, overrides, return_state=True)
                if state.name != "Halted":
                    state.result()
            except RecuseError as error:
                if Outputs(workspace).read_note().status in ("running", "failed"):
                    raise
                push_error = error
            summarise(workspace, result)
            if push_error:  # the stages had ended, and their outcome stands
                result.data["error"] = str(push_error)
                result.text += f"\n\nError: {push_error}"
                result.exit_status = result.exit_status or push_error.exit_status


def stage(name: Annotated[str, typer.Argument(help=", ".join(STAGES))]) -> None:
    """Run one stage, whether or not it is up to date. DVC calls this."""
    with command() as result:
        from recuse.stages.execute import execute
        from recuse.workspace import Workspace

        if name not in STAGES:
            raise BadInput(f"There is no stage {name!r}. There are: {', '.join(STAGES)}.")
        workspace = Workspace.find()
        try:
            execute(workspace, name)
        except RecuseError as error:
            if not workspace.held_by_caller:
                raise
            result.exit_status = error.exit_status  # the run that started this stage reports the error
