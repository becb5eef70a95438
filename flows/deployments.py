"""The deployments of `recuse serve`: each flow for each profile, on that profile's schedule."""

import asyncio
from datetime import timedelta
from typing import Any

from prefect import State, get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.logging.handlers import APILogHandler
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.states import Cancelled, Crashed

from flows.audit import audit
from flows.pipeline import pipeline
from flows.refresh import refresh
from recuse.config.operations import OperationsSettings
from recuse.errors import BadInput
from recuse.stages import recipients
from recuse.workspace import Workspace

FLOWS: dict[str, Any] = {"pipeline": pipeline, "refresh": refresh, "audit": audit}
TAG = "recuse-serve"
# A run that falls due while the last one is at work, or waits for the workspace, is cancelled.
ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


class Deployments:
    def __init__(self, profiles: dict[str, OperationsSettings]) -> None:
        self._runner = Runner(name="recuse", limit=None)
        self._deployments = []
        self._owns_server = False
        self.schedules: dict[str, str] = {}
        for profile, operations in profiles.items():
            recipients.remember(Workspace.find(), profile, operations)
            for key, flow in FLOWS.items():
                when, zone = getattr(operations, key), operations.timezone
                try:
                    deployment = flow.to_deployment(
                        profile,
                        schedules=_schedules(when, zone),
                        parameters={"profile": profile},
                        concurrency_limit=ONE_AT_A_TIME,
                        tags=[TAG],
                    )
                except ValueError as error:
                    cause = f"operations.{key} is {when!r} and operations.timezone is {zone!r}"
                    raise BadInput(f"The profile {profile} cannot be scheduled: {cause}. {error}") from error
                self._deployments.append(deployment)
                described = f"every {when} s" if isinstance(when, int) else f"{when} ({zone})"
                self.schedules[f"{flow.name}/{profile}"] = described if when else "on request"

    def register(self, *, owns_server: bool) -> None:
        self._owns_server = owns_server
        self._tidy(Crashed(message="recuse serve was killed."))
        for deployment in self._deployments:
            self._runner.add_deployment(deployment)

    def serve(self) -> None:
        """Until a signal. Then it stops the runs that are at work, and pauses the schedules."""
        try:
            asyncio.run(self._runner.start())
        finally:
            APILogHandler().flush()  # while the server is there
            self._tidy(Cancelled(message="recuse serve was stopped."))

    def _tidy(self, state: State[Any]) -> None:
        """Ends the runs that a runner left open, and pauses its schedules. On a shared server they may be another's."""
        if not self._owns_server:
            return
        ours = DeploymentFilter.model_validate({"tags": {"all_": [TAG]}})
        unended = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}})
        with get_client(sync_client=True) as client:
            for run in client.read_flow_runs(deployment_filter=ours, flow_run_filter=unended):
                client.set_flow_run_state(run.id, state, force=True)
            for deployment in client.read_deployments(deployment_filter=ours):
                client.pause_deployment(deployment.id)


def _schedules(when: int | str | None, zone: str) -> list[Schedule]:
    if when is None:
        return []
    return [Interval(timedelta(seconds=when)) if isinstance(when, int) else Cron(when, timezone=zone)]
