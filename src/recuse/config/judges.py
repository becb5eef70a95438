"""Settings for contestants and judges."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from recuse.config.providers import Endpoint, Url
from recuse.config.section import Count, Name, Positive, Section, Share

AXIS_QUESTIONS = {
    "accuracy": "Are the statements true, with nothing invented?",
    "coverage": "Are the points that matter there?",
    "grounding": "Can key facts be traced to a citation or reference?",
    "reasoning": "Is the analysis and judgment sound?",
    "alignment": "Does it do what the task and the user asked?",
    "style": "Is the deliverable well laid out?",
    "tone": "Does the prose read well?",
}


def _by_kind(kinds: dict[str, type[Section]], *, plain: str, hosted: str) -> BeforeValidator:
    """Picks the class before validating, so that a mistake is reported once, under its own key."""

    def choose(entry: Any) -> Any:
        if isinstance(entry, Section):
            return entry
        if not isinstance(entry, dict):
            raise ValueError("must hold keys and values")
        kind = str(entry.get("kind", hosted if "provider" in entry else plain))
        if kind not in kinds:
            raise ValueError(f"the kind must be one of {', '.join(kinds)}, not {kind!r}")
        return kinds[kind].model_validate(entry)

    return BeforeValidator(choose)


class LocalContestant(Section):
    kind: Literal["model"] = "model"
    model: Name
    """A hub id or a folder."""
    adapter: Name | None = None
    """The folder of a LoRA checkpoint of that model."""


class ApiContestant(Endpoint):
    kind: Literal["api"] = "api"


class FilesContestant(Section):
    kind: Literal["files"] = "files"
    model: Name
    """The model that wrote the responses, which decides their lab."""
    path: Name
    """A table of responses, or a folder of runs of the Legal Agent Benchmark."""


class ConstantContestant(Section):
    """Gives each task's commonest training label."""

    kind: Literal["constant"] = "constant"
    model: None = None


ContestantSettings = Annotated[
    LocalContestant | ApiContestant | FilesContestant | ConstantContestant,
    _by_kind(
        {"model": LocalContestant, "api": ApiContestant, "files": FilesContestant, "constant": ConstantContestant},
        plain="model",
        hosted="api",
    ),
]


class _Judge(Section):
    reserve: bool = False
    """Sits only when every main judge is recused."""
    tie_margin: Share = 0.05
    """Until the judge is tuned."""
    tuning: Name | None = None
    """A YAML file, from the workspace's root. When null, `configs/tuning/NAME.yaml` applies if it exists."""


class EmbeddedJudgeSettings(_Judge):
    kind: Literal["embedded"] = "embedded"
    entailment_model: Name
    retrieval_model: Name | None = None
    """Without one, passages are found by their words alone."""
    confidence: Annotated[float, Field(gt=0.5, le=1)] = 0.9
    """The probability at which a passage supports or contradicts a statement."""

    @property
    def models(self) -> tuple[str, ...]:
        """The models whose labs are this judge's."""
        return tuple(filter(None, (self.entailment_model, self.retrieval_model)))


class GrmJudgeSettings(_Judge, Endpoint):
    kind: Literal["grm"] = "grm"

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,)


JudgeSettings = Annotated[
    EmbeddedJudgeSettings | GrmJudgeSettings,
    _by_kind({"embedded": EmbeddedJudgeSettings, "grm": GrmJudgeSettings}, plain="embedded", hosted="grm"),
]


class McpServer(Section):
    command: Annotated[list[Name], Field(min_length=1)] | None = None
    url: Url | None = None
    tools: Annotated[list[Name], Field(min_length=1)]
    """The only tools that a verifier is offered, or can call."""
    environment: list[Name] = []  # noqa: RUF012
    """The environment variables that are passed on to `command`."""
    token_variable: Name | None = None
    """The environment variable that holds a bearer token for `url`."""
    timeout: Positive = 60

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        return self


class JudgingSettings(Section):
    """What all judges share."""

    axes: Annotated[dict[Name, Name], Field(min_length=1)] = AXIS_QUESTIONS
    max_criteria: Count = 12
    """Written for a task that has no expert rubric."""
    max_added_criteria: Annotated[int, Field(ge=0)] = 5
    close_margin: Share = 0.15
    both_orders_share: Share = 0.1
    """Of the match-ups that are not close calls."""
    max_claims: Annotated[int, Field(ge=0)] = 16
    claims_per_verifier: Count = 4
    tool_calls_per_verifier: Annotated[int, Field(ge=0)] = 8
    paste_characters: Annotated[int, Field(ge=0)] = 200_000
    """A task with more in its documents is searched."""
    cases: Name | None = None
    """A table of cases to check citations against."""
    mcp_servers: dict[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,23}$")], McpServer] = {}  # noqa: RUF012
    web_search: bool = False
    web_domains: list[Name] = []  # noqa: RUF012
    max_cost_usd: Positive | None = None
    """For one command or stage."""
    traces: bool = True
