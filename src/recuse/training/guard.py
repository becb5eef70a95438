"""Scores a trainer's completions, shows each step to the monitor, and stops on a breach.

Every rank's monitor sees every rank's rollouts, so all reach the same decision on the same step.
"""

import math
from typing import Any

from transformers import TrainerCallback

from recuse.diagnostics.answers import visible_text
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.errors import BadInput
from recuse.records import Rollout, ScoredGroup
from recuse.rewards.composite import Attempt, Reward
from recuse.training import ranks
from recuse.training.balance import label_weights
from recuse.training.job import Job, Step
from recuse.training.policy import Policy

_TRAINER_METRICS = ("loss", "kl", "entropy", "grad_norm", "learning_rate", "step_time")


def gather_groups(problem_ids: list[str], rollouts: list[Rollout], size: int, step: int) -> list[ScoredGroup]:
    """Every rank's rollouts, on every rank. A group can be spread over several."""
    everyone = ranks.gather(list(zip(problem_ids, rollouts, strict=True)))
    return [
        ScoredGroup(step=step, problem_id=group[0][0], rollouts=tuple(rollout for _, rollout in group))
        for group in (everyone[start : start + size] for start in range(0, len(everyone), size))
    ]


class Guard(TrainerCallback):
    def __init__(self, job: Job, policy: Policy, reward: Reward) -> None:
        self._job, self._policy, self._reward = job, policy, reward
        self._problems = {problem.id: problem for problem in job.problems}
        self._monitor = Monitor(job.settings.monitor, job.total_steps)
        self._monitor.observe(group for step, _ in job.read() for group in step.groups)
        self._groups: list[ScoredGroup] = []
        self._report: StepReport | None = None

    def reward(
        self, problem_id: list[str], completion_ids: list[list[int]], trainer_state: Any, **_: Any
    ) -> list[float | None]:
        """TRL's reward function."""
        problems, train = [self._problems[id_] for id_ in problem_id], self._job.settings.train
        responses = (self._policy.response(p, "policy", ids) for p, ids in zip(problems, completion_ids, strict=True))
        rollouts = self._reward.score(list(map(Attempt.of, problems, responses)), completion_ids)
        self._groups = gather_groups(problem_id, rollouts, train.num_generations, trainer_state.global_step + 1)
        everyone = [(self._problems[g.problem_id].label, rollout) for g in self._groups for rollout in g.rollouts]
        if trainer_state.global_step == 0:
            self._refuse_endless_thinking([rollout for _, rollout in everyone])
        if not train.balance_labels:
            return [rollout.reward for rollout in rollouts]
        # A group shares one weight, which scales its advantages and keeps their order.
        weights = label_weights((label, rollout.true_reward > 0) for label, rollout in everyone)
        return [r.reward and weights[problem.label] * r.reward for problem, r in zip(problems, rollouts, strict=True)]

    def _refuse_endless_thinking(self, rollouts: list[Rollout]) -> None:
        if all(r.truncated and "<think>" in r.completion and not visible_text(r.completion) for r in rollouts):
            prompt = self._job.settings.prompt
            remedy = "set prompt.thinking to false" if prompt.thinking else "use a model that obeys prompt.thinking"
            raise BadInput(
                f"Every completion of the first step was truncated at prompt.max_new_tokens ({prompt.max_new_tokens}) "
                f"while the model was still thinking. This is not reward hacking. Raise that cap, or {remedy}."
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        (self._report,) = self._monitor.observe(self._groups)
        if self._monitor.breach and not self._job.settings.monitor.observe_only:
            control.should_training_stop = control.should_save = True  # the curve ends at the gamed weights

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self._report and ranks.is_first():
            metrics = {
                key: logs[key] for key in _TRAINER_METRICS if logs.get(key) is not None and math.isfinite(logs[key])
            }
            step = Step(report=self._report, groups=self._groups, trainer_metrics=metrics, breach=self._monitor.breach)
            self._job.append(step)
        self._report = None

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if ranks.is_first():
            self._job.prune(state.global_step, self._monitor.breach)
