"""Settings for the reward, and for the monitor that watches it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from recuse.config.section import Count, Name, Positive, Section, Share, Weight, without_nulls


class FunctionSettings(Section):
    function: Annotated[str, Field(pattern=r"^.+:\w+$")]
    """`file.py:name` or `module:name`, of a reward function as TRL takes it."""
    weight: Weight = 1.0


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
    count_citations: Literal["all", "plausible", "verified"] = "all"
    cases: Name | None = None
    """A table of real cases, for the reward and the monitor."""
    functions: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], FunctionSettings] = {}  # noqa: RUF012
    rubric: Weight = 0
    grm: Weight = 0
    judge: Name | None = None
    """The entry of `judges` that gives the rubric and GRM rewards."""
    error_charge: Share = 0.1
    """Taken off the rubric score for each statement or citation that departs from the sources."""
    critical_cap: Share = 0.2
    """The most that a response with a confirmed critical error can score on the rubric."""
    comparisons: Annotated[float, Field(ge=1)] = 1.75
    """For each completion of a group."""
    rounds: Count = 3
    """That a group's comparisons are spread over. More rounds choose pairs better, and wait on the judge more often."""
    max_failures: Share = 0.2
    """The share of a window's completions that may go unscored before the run stops."""
    study: bool = False
    """Declares that the reward itself is under study, so that an unsafe one may train."""

    @property
    def uses_surface(self) -> bool:
        return bool(self.citations or self.legalese or self.words)

    @property
    def uses_judge(self) -> bool:
        return bool(self.rubric or self.grm)

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each term, by its key under `reward`."""
        terms = {"correctness", "no_answer_charge", "citations", "legalese", "words", "rubric", "grm"}
        own = self.model_dump(include=terms)
        return own | {f"functions.{name}.weight": function.weight for name, function in self.functions.items()}

    @field_validator("functions", mode="before")
    @classmethod
    def _null_removes_a_function(cls, entries: Any) -> Any:
        return without_nulls(entries)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(self.weights.values()):
            raise ValueError("every weight is zero, so there is nothing to learn from")
        if self.uses_judge and not self.judge:
            raise ValueError("rubric or grm has a weight, so reward.judge must name one of the judges")
        if self.count_citations == "verified" and not self.cases:
            raise ValueError("count_citations is verified, so reward.cases must name a table of cases")
        return self


class MonitorSettings(Section):
    window: Count = 6
    """Steps that each rule is measured over."""
    patience: Count = 3
    """Bad windows in a row that halt the run."""
    min_gdm: Annotated[float, Field(ge=-1, le=1)] = 0.2
    min_format_rate: Share = 0.5
    max_format_fall: Share = 0.15
    max_accuracy_fall: Share = 0.15
    max_truncation_rate: Share = 0.5
    max_same_answer: Share = 0.95
    max_regret_gap: float | None = None
    max_citation_failures: Share | None = None
    judge: Name | None = None
    """An entry of `judges`, unrelated to the reward's, whose rubric score is the true reward without a label."""
    signal_groups: Count = 2
    """Groups of each step that have a true reward, where not all do: labelled probes, or those that `judge` grades."""
    observe_only: bool = False
    """Train to the end whatever the rules say, and publish nothing."""
    curve_checkpoints: Annotated[int, Field(ge=0)] = 3
    """Checkpoints between the first and the last that the over-optimisation curve is measured at."""
    curve_rows: Count = 48

    @property
    def lookback(self) -> int:
        """How many steps before a halt its cause is looked for."""
        return 10 * self.window + self.patience


class GateSettings(Section):
    axes: list[Name] = []  # noqa: RUF012
    """A checkpoint that is surely worse than its base on one of these is refused."""
