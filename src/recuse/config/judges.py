"""Settings for contestants and judges."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from recuse.config.section import Name, Section, Share


class ContestantSettings(Section):
    kind: Literal["model", "constant"] = "model"
    """`constant` gives each task's commonest training label."""
    model: Name | None = None

    @model_validator(mode="after")
    def _model_named(self) -> Self:
        if (self.kind == "model") != (self.model is not None):
            raise ValueError("give `model` when the kind is `model`, and only then")
        return self


class JudgeSettings(Section):
    kind: Literal["embedded"] = "embedded"
    entailment_model: Name
    retrieval_model: Name
    reserve: bool = False
    """Sits only when every main judge is recused."""
    tie_margin: Share = 0.05
    confidence: Annotated[float, Field(gt=0.5, le=1)] = 0.9
    """The probability at which a passage supports or contradicts a statement."""

    @property
    def models(self) -> tuple[str, ...]:
        """The models whose labs are this judge's."""
        return self.entailment_model, self.retrieval_model


class JudgingSettings(Section):
    """What all judges share."""
