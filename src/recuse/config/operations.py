"""Settings for unattended runs: when they start, whom they tell, and where their keys are."""

from typing import Annotated

from pydantic import Field

from recuse.config.section import Count, Name, Section, Share

Schedule = Count | Name | None
"""Seconds between runs, or a cron expression. Null runs only on request."""


class OperationsSettings(Section):
    pipeline: Schedule = "0 2 * * *"
    refresh: Schedule = "0 6 * * *"
    audit: Schedule = "0 7 * * 1"
    timezone: Name = "UTC"
    notify: list[Annotated[str, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")]] = []  # noqa: RUF012
    """Prefect's notification blocks, each as TYPE/NAME."""
    secrets: dict[Annotated[str, Field(pattern=r"^\w+$")], Name] = {}  # noqa: RUF012
    """The name of the Prefect secret that holds each environment variable."""
    audit_matchups: Count = 60
    min_agreement: Share = 0.7
    """Of a judge with its own published verdicts."""
    max_position_bias: Share = 0.1
    """How far from one half the share of a judge's wins that go to the first response may lie."""
