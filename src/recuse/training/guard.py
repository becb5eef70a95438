"""Scores a trainer's completions, shows each step to the monitor, and stops on a breach."""

import shutil
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from recuse.config import Settings
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.records import Problem, Rollout, ScoredGroup
from recuse.rewards.composite import Reward
from recuse.training.policy import Policy

StepListener = Callable[[StepReport, list[ScoredGroup], dict[str, float]], None]
"""Takes a step's report, its groups and the trainer's own metrics."""


class Guard(TrainerCallback):
    def __init__(
        self,
        policy: Policy,
        problems: Sequence[Problem],
        reward: Reward,
        settings: Settings,
        checkpoints: Path,
        listener: StepListener,
    ) -> None:
        self.monitor = Monitor(settings.monitor)
        self._policy = policy
        self._problems = {problem.id: problem for problem in problems}
        self._reward = reward
        self._train = settings.train
        self._checkpoints = checkpoints
        self._listener = listener
        self._saved_steps: list[int] = []
        self._groups: list[ScoredGroup] = []
        self._report: StepReport | None = None

    def reward(
        self, problem_id: list[str], completion_ids: list[list[int]], trainer_state: Any, **_: Any
    ) -> list[float]:
        """TRL's reward function. It is one function, since TRL would count a failed part of a sum as zero."""
        rollouts = list(map(self._score, problem_id, completion_ids))
        size, remaining = self._train.num_generations, iter(rollouts)
        self._groups = [
            ScoredGroup(step=trainer_state.global_step + 1, problem_id=id_, rollouts=tuple(islice(remaining, size)))
            for id_ in problem_id[::size]
        ]
        return [rollout.reward for rollout in rollouts]

    def _score(self, problem_id: str, ids: list[int]) -> Rollout:
        problem, policy = self._problems[problem_id], self._policy
        return self._reward.score(problem, policy.chat.response(problem, "policy", ids, policy.eos_token_ids))

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._save(0)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._report = self.monitor.observe(self._groups)
        if self.monitor.breach:
            control.should_training_stop = True
        elif state.global_step % self._train.checkpoint_every == 0:
            self._save(state.global_step)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self._report:
            kept = ("loss", "kl", "entropy", "grad_norm", "learning_rate", "step_time")
            self._listener(self._report, self._groups, {key: logs[key] for key in kept if key in logs})
            self._report = None

    def last_healthy(self, step: int) -> int:
        """The latest checkpoint from before the windows that would halt a run at `step`."""
        cutoff = max(0, step - self.monitor.steps_in_doubt)
        return max(saved for saved in self._saved_steps if saved <= cutoff)

    def checkpoint(self, step: int) -> Path:
        return self._checkpoints / f"step-{step}"

    def _save(self, step: int) -> None:
        self._policy.save_adapter(self.checkpoint(step))
        self._saved_steps.append(step)
        while self._saved_steps[0] < self.last_healthy(step):
            shutil.rmtree(self.checkpoint(self._saved_steps.pop(0)))
