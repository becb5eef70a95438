"""Settings for the data, the model and its training."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from recuse.config.section import Count, Name, Positive, Section, Seed, Weight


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
    open_ended: bool = False
    """Keep open-ended tasks, which need a reward that can score them."""


class ModelSettings(Section):
    name: Name
    """A Hugging Face model id or a folder."""
    dtype: Literal["auto", "float32", "bfloat16"]


class PromptSettings(Section):
    worked_examples: bool
    """Show two short examples of reasoning followed by an answer."""
    thinking: bool
    max_new_tokens: Count
    max_document_characters: Annotated[int, Field(ge=1200)] | None = None
    """A task with more is shown as the passages nearest to its instructions. Judges still see all."""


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
    init_from: Name | None = None
    """The folder of an adapter to start from, such as the one that a halt names."""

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
