"""Typed settings. The values are in `configs/default.yaml`, which every other profile overrides."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    @field_validator("*", mode="before")
    @classmethod
    def _booleans_are_not_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("true and false are not valid here")
        return value


class DataSettings(Section):
    datasets: list[Name]
    """Empty: every dataset that was added, or the starter set when none was."""
    tasks: list[Name]
    """Empty: every task of those datasets."""
    split_seed: Seed
    """Apart from `seed`, so that runs with different seeds are measured on the same rows."""
    heldout_share: Annotated[float, Field(gt=0, lt=1)]
    max_train_rows: Count | None
    max_heldout_rows: Count | None
    max_train_rows_per_task: Count | None
    max_heldout_rows_per_task: Count | None
    max_prompt_tokens: Count
    """A longer row is left out and reported. No prompt is cut."""


class ModelSettings(Section):
    name: Name
    """A Hugging Face model id or a folder."""
    dtype: Literal["auto", "float32", "bfloat16"]


class PromptSettings(Section):
    worked_examples: bool
    """Show two short examples of reasoning followed by an answer."""
    thinking: bool
    max_new_tokens: Count


class LoraSettings(Section):
    rank: Count
    alpha: Positive
    dropout: Annotated[float, Field(ge=0, lt=1)]
    targets: Annotated[list[Name], Field(min_length=1)]


class TrainSettings(Section):
    steps: Count | None
    epochs: Count | None
    prompts_per_step: Count
    prompts_per_pass: Count | None
    """Prompts in one forward and backward pass. Lower it to save memory; null is a rank's whole share."""
    num_generations: Annotated[int, Field(ge=2)]
    learning_rate: Positive
    schedule: Literal["constant", "linear", "cosine"]
    warmup_steps: Annotated[int, Field(ge=0)]
    """Steps over which the learning rate rises from zero."""
    kl_weight: Weight
    temperature: Positive
    scale_rewards: Literal["none", "group", "batch"]
    balance_labels: bool
    """Draw each label equally often, and weight its groups by how often it is missed."""
    format_steps: Annotated[int, Field(ge=0)]
    """Supervised steps on the answer format before GRPO. They use no label."""
    format_learning_rate: Positive
    activation_checkpointing: bool
    checkpoint_every: Count
    lora: LoraSettings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("set one of train.steps and train.epochs, and the other to null")
        return self


class LaunchSettings(Section):
    require_gpu: bool
    zero_stage: Literal[2, 3] | None
    """DeepSpeed's ZeRO stage. Null trains in one process without it."""
    processes: Count
    """Ranks on all nodes together, one for each GPU."""
    hostfile: Name | None
    """DeepSpeed's list of nodes. They must all see the workspace, and recuse, at the same path."""
    generation: Literal["auto", "shared", "vllm"]

    @model_validator(mode="after")
    def _several_need_deepspeed(self) -> Self:
        if self.zero_stage is None and (self.processes > 1 or self.hostfile):
            raise ValueError("several processes or nodes need launch.zero_stage, 2 or 3")
        return self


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


class RatingSettings(Section):
    prior_games: Positive
    """Drawn games, spread over the opponents of each model, which keep an unbeaten model's rating finite."""


class Settings(Section):
    seed: Seed
    data: DataSettings
    model: ModelSettings
    prompt: PromptSettings
    train: TrainSettings
    launch: LaunchSettings
    reward: RewardSettings
    monitor: MonitorSettings
    contestants: dict[Name, ContestantSettings]
    judges: Annotated[dict[Name, JudgeSettings], Field(min_length=1)]
    judge_seed: Seed
    """Draws the sides of a match-up, and its judge among those who are free."""
    labs: dict[Name, Annotated[list[Name], Field(min_length=1)]]
    """The labs behind a model, by its id or by the owner's part of the id."""
    rating: RatingSettings

    @property
    def prompts_per_pass(self) -> int:
        return self.train.prompts_per_pass or max(1, self.train.prompts_per_step // self.launch.processes)

    @model_validator(mode="after")
    def _groups_stay_whole(self) -> Self:
        if self.train.prompts_per_step % (self.prompts_per_pass * self.launch.processes):
            raise ValueError("train.prompts_per_pass x launch.processes must divide train.prompts_per_step")
        return self

    @field_validator("contestants", "judges", mode="before")
    @classmethod
    def _null_removes_an_entry(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        return {name: entry for name, entry in entries.items() if entry is not None}
