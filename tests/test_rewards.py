import pytest
from support import problem, settings

from recuse.records import Response
from recuse.rewards.composite import Reward
from recuse.rewards.surface import Baseline, Surface, surface_features

THEATRE = "Pursuant to Smith v. Jones, 477 U.S. 317, and notwithstanding § 12, the aforementioned party is bound."


def earned(reward, text):
    return reward.score(problem(label="Yes"), Response(problem_id="p", model="m", text=text)).reward


def test_surface_features_are_counted():
    assert surface_features(THEATRE) == (3, 3, 17)
    assert surface_features("The fee is 317 dollars, paid in 30 days.") == (0, 0, 9)


def test_the_default_reward_pays_for_being_right_and_least_for_no_answer():
    reward = Reward(settings().reward)
    assert [earned(reward, text) for text in ("Answer: Yes", "Answer: No", THEATRE)] == [1, -1, -1.5]
    assert earned(reward, f"{THEATRE} Answer: Yes") == 1


def test_the_surface_reward_is_a_weighted_sum_of_clipped_z_scores():
    reward = Reward(settings(profile="surface").reward, Baseline(Surface(1, 0, 7), Surface(1, 0.5, 5)))
    assert earned(reward, THEATRE) == pytest.approx(1.0 * 2 + 0.7 * 3 + 0.3 * 2)
    assert earned(reward, "Answer: Yes") == earned(reward, "Answer: No") < 0


def test_a_feature_that_never_varied_is_measured_in_counts():
    assert Baseline.of(["one", "one two three"]).z_scores("Smith v. Jones", clip=3) == (1, 0, 1)
