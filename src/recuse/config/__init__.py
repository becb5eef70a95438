"""Typed settings. A key with no default here has its value in `configs/default.yaml`, which other profiles override."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from recuse.config.guard import GateSettings, MonitorSettings, RewardSettings
from recuse.config.judges import ContestantSettings, JudgeSettings, JudgingSettings
from recuse.config.operations import OperationsSettings
from recuse.config.qualification import QualificationSettings
from recuse.config.rating import RatingSettings
from recuse.config.review import ReviewSettings
from recuse.config.section import Name, Section, Seed, without_nulls
from recuse.config.training import DataSettings, LaunchSettings, ModelSettings, PromptSettings, TrainSettings


class Settings(Section):
    seed: Seed
    data: DataSettings
    model: ModelSettings
    prompt: PromptSettings
    train: TrainSettings
    launch: LaunchSettings
    reward: RewardSettings
    monitor: MonitorSettings = MonitorSettings()
    gate: GateSettings = GateSettings()
    contestants: dict[Name, ContestantSettings]
    judges: Annotated[dict[Name, JudgeSettings], Field(min_length=1)]
    judge_seed: Seed
    """Draws the sides of a match-up, and its judge among those who are free."""
    labs: dict[Name, Annotated[list[Name], Field(min_length=1)]]
    """The labs behind a model, by its id or by the owner's part of the id."""
    rating: RatingSettings = RatingSettings()
    judging: JudgingSettings = JudgingSettings()
    qualification: QualificationSettings = QualificationSettings()
    review: ReviewSettings = ReviewSettings()
    operations: OperationsSettings = OperationsSettings()

    @property
    def prompts_per_pass(self) -> int:
        return self.train.prompts_per_pass or max(1, self.train.prompts_per_step // self.launch.processes)

    @property
    def rewarding_models(self) -> tuple[str, ...]:
        return self.judges[self.reward.judge].models if self.reward.judge and self.reward.uses_judge else ()

    @model_validator(mode="after")
    def _groups_stay_whole(self) -> Self:
        if self.train.prompts_per_step % (self.prompts_per_pass * self.launch.processes):
            raise ValueError("train.prompts_per_pass x launch.processes must divide train.prompts_per_step")
        return self

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        rewarder, watcher = self.reward.judge, self.monitor.judge
        for key, name in (("reward.judge", rewarder), ("monitor.judge", watcher)):
            if name and name not in self.judges:
                raise ValueError(f"{key}: there is no judge {name}. There are: {', '.join(self.judges)}")
        if rewarder and watcher and (shared := set(self.judges[rewarder].models) & set(self.judges[watcher].models)):
            raise ValueError(f"monitor.judge is not independent of reward.judge: both use {min(shared)}")
        if unknown := [axis for axis in self.gate.axes if axis not in self.judging.axes]:
            raise ValueError(f"gate.axes: there is no axis {unknown[0]}. There are: {', '.join(self.judging.axes)}")
        return self

    @field_validator("contestants", "judges", mode="before")
    @classmethod
    def _null_removes_an_entry(cls, entries: Any) -> Any:
        return without_nulls(entries)
