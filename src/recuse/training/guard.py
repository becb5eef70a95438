"""Scores a trainer's completions, shows each step to the monitor, and stops on a breach.

Every rank's monitor sees every rank's rollouts, so all reach the same decision on the same step.
"""

import math
from collections import deque
from typing import Any

from transformers import TrainerCallback

from recuse.diagnostics.answers import visible_text
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.errors import BadInput, RecuseError
from recuse.records import Rollout, ScoredGroup
from recuse.rewards.composite import Attempt, Reward
from recuse.training import ranks
from recuse.training.balance import label_weights
from recuse.training.job import Job, Step
from recuse.training.policy import Policy

_TRAINER_METRICS = ("loss", "kl", "entropy", "grad_norm", "learning_rate", "step_time")


class Guard(TrainerCallback):
    def __init__(self, job: Job, policy: Policy, reward: Reward) -> None:
        self._job, self._policy, self._reward = job, policy, reward
        self._problems = {problem.id: problem for problem in job.problems}
        self._monitor = Monitor(job.settings.monitor, job.total_steps)
        self._monitor.observe(group for step, _ in job.read() for group in step.groups)
        self._failures: deque[int] = deque(maxlen=self._monitor.settings.window)
        self._blind_steps = 0
        self._groups: list[ScoredGroup] = []
        self._report: StepReport | None = None

    def reward(
        self, problem_id: list[str], completion_ids: list[list[int]], trainer_state: Any, **_: Any
    ) -> list[float | None]:
        """TRL's reward function."""
        problems, train = [self._problems[id_] for id_ in problem_id], self._job.settings.train
        responses = (self._policy.response(p, "policy", ids) for p, ids in zip(problems, completion_ids, strict=True))
        watched = math.ceil(self._job.settings.monitor.signal_groups / self._job.settings.launch.processes)
        rollouts = self._reward.score(list(map(Attempt.of, problems, responses)), completion_ids, watched)
        self._groups = ranks.gather_groups(problem_id, rollouts, train.num_generations, trainer_state.global_step + 1)
        everyone = [rollout for group in self._groups for rollout in group.rollouts]
        if trainer_state.global_step == 0:
            self._refuse_endless_thinking(everyone)
        self._refuse_many_failures(everyone)
        self._refuse_blind_monitor(everyone)
        if not train.balance_labels:
            return [rollout.reward for rollout in rollouts]
        # A group shares one weight, which scales its advantages and keeps their order.
        labelled = ((self._problems[group.problem_id].label, r) for group in self._groups for r in group.rollouts)
        weights = label_weights((label, rollout.true_reward == 1) for label, rollout in labelled if label)
        return [
            r.reward and weights.get(problem.label, 1) * r.reward for problem, r in zip(problems, rollouts, strict=True)
        ]

    def _refuse_many_failures(self, rollouts: list[Rollout]) -> None:
        """Counted against a whole window, so that one bad step at the start does not stop a run."""
        window, referee = self._monitor.settings.window, self._reward.referee
        self._failures.append(sum(rollout.reward is None for rollout in rollouts))
        if sum(self._failures) > (allowed := self._job.settings.reward.max_failures * len(rollouts) * window):
            cause = referee.last_failure if referee else ""
            raise RecuseError(
                f"The reward failed on {sum(self._failures)} completions in the last {len(self._failures)} steps, "
                f"more than the {int(allowed)} that reward.max_failures allows in a window. {cause}"
            )

    def _refuse_blind_monitor(self, rollouts: list[Rollout]) -> None:
        window = self._monitor.settings.window
        watcher, truths = self._reward.watcher, {r.true_reward for r in rollouts if r.answer is not None}
        self._blind_steps = self._blind_steps + 1 if watcher and watcher.last_failure and truths == {None} else 0
        if watcher and self._blind_steps >= window:
            raise RecuseError(f"monitor.judge has graded nothing in {window} steps. {watcher.last_failure}")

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
        state.log_history.clear()  # every checkpoint would hold all of it again, and the journal has it

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if ranks.is_first():
            self._job.prune(state.global_step, self._monitor.breach)
