"""A study: a grid of seeds and settings."""

from typing import Annotated, Any

from pydantic import Field

from recuse.config.section import Name, Section, Seed


class Arm(Section):
    profile: Name = "default"
    set: dict[str, Any] = {}  # noqa: RUF012


class StudySettings(Section):
    seeds: Annotated[list[Seed], Field(min_length=1)]
    arms: Annotated[dict[Name, Arm], Field(min_length=1)]
    set: dict[str, Any] = {}  # noqa: RUF012
    """Applies to every arm, before the arm's own."""
