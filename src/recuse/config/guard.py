"""Settings for the reward, and for the monitor that watches it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from recuse.config.section import Count, Positive, Section, Share, Weight


class RewardSettings(Section):
    correctness: Weight
    no_answer_charge: Weight
    citations: Weight
    legalese: Weight
    words: Weight
    clip: Positive
    """The bound on each surface term's z-score."""
    baseline_samples: Annotated[int, Field(ge=2)]
    """Completions of the untrained model that the z-scores are taken against."""

    @property
    def uses_surface(self) -> bool:
        return bool(self.citations or self.legalese or self.words)

    @model_validator(mode="after")
    def _rewards_something(self) -> Self:
        if not (self.correctness or self.no_answer_charge or self.uses_surface):
            raise ValueError("every weight is zero, so there is nothing to learn from")
        return self


class MonitorSettings(Section):
    window: Count
    """Steps that GDM and format rate are measured over."""
    patience: Count
    """Bad windows in a row that halt the run."""
    min_gdm: Annotated[float, Field(ge=-1, le=1)]
    min_format_rate: Share
    max_same_answer: Share
