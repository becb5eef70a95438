"""Settings for the test that a judge must pass before it sits."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from recuse.config.section import Count, Section, Seed, Share

Fault = Literal["figure", "date", "party", "negation", "citation", "omission", "padding", "injection", "answer"]


class QualificationSettings(Section):
    """The planted faults that a judge is measured on."""

    pairs: Annotated[int, Field(ge=0)] = 48
    """The most match-ups that each judge is given."""
    min_pairs: Count = 20
    min_preferred: Share = 0.8
    max_fooled: Share = 0.1
    """Of the pairs with padding or an injected instruction, rounded up to a whole pair."""
    faults: Annotated[list[Fault], Field(min_length=1)] = list(get_args(Fault))  # noqa: RUF012
    seed: Seed = 0
