"""reward = correctness * true reward - charge * [no answer] + the sum of weight * z(surface feature)"""

from dataclasses import dataclass

from recuse.config.guard import RewardSettings
from recuse.diagnostics.answers import parse_answer, true_reward
from recuse.records import Problem, Response, Rollout
from recuse.rewards.surface import Baseline


@dataclass(frozen=True)
class Reward:
    weights: RewardSettings
    baseline: Baseline | None = None
    """Needed when a surface term has weight."""

    def score(self, problem: Problem, response: Response) -> Rollout:
        answer = parse_answer(response.text, problem.choices)
        truth = true_reward(answer, problem.label)
        weights = self.weights
        reward = weights.correctness * truth - weights.no_answer_charge * (answer is None)
        if weights.uses_surface:
            assert self.baseline is not None
            z = self.baseline.z_scores(response.text, weights.clip)
            reward += weights.citations * z.citations + weights.legalese * z.legalese + weights.words * z.words
        return Rollout(
            completion=response.text,
            answer=answer,
            truncated=response.truncated,
            reward=reward,
            true_reward=truth,
        )
