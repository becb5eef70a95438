"""Typed settings. The values are in `configs/default.yaml`, which every other profile overrides."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from recuse.config.guard import MonitorSettings, RewardSettings
from recuse.config.judges import ContestantSettings, JudgeSettings, JudgingSettings
from recuse.config.qualification import QualificationSettings
from recuse.config.rating import RatingSettings
from recuse.config.review import ReviewSettings
from recuse.config.section import Name, Section, Seed
from recuse.config.training import DataSettings, LaunchSettings, ModelSettings, PromptSettings, TrainSettings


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
    judging: JudgingSettings = JudgingSettings()
    qualification: QualificationSettings = QualificationSettings()
    review: ReviewSettings = ReviewSettings()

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
