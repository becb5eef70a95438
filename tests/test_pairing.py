from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from voting import RatedJudge, simulations, verdict, votes

from recuse import rank
from recuse.config.rating import RatingSettings
from recuse.errors import BadInput
from recuse.ranking.pairing import challenge, play
from recuse.ranking.settling import Belief, vote_values

RATINGS = {"base": 0, "twin": 10, "giant": 500, "late": 100, "tuned": 60}
FOUNDERS = ["base", "twin", "giant"]
TASKS = [f"p{number}" for number in range(400)]


def season(models=FOUNDERS, tasks=TASKS, **settings):
    judge, settings = RatedJudge(RATINGS), RatingSettings(**{"target_elo": None, "budget_per_model": 60} | settings)
    earlier = play(judge, tasks, models, settings, 0)
    challenge(judge, tasks, models, settings, 0, challenger="tuned", earlier=earlier)
    return judge.asked


def test_the_budget_goes_to_the_close_pair_and_no_matchup_is_repeated():
    asked = season()
    assert len(set(asked)) == len(asked) == 4 * 60
    counts = Counter(pair[1:] for pair in season(budget_per_model=150)[:450])
    assert counts["base", "twin"] > 225
    assert asked == season()


def test_play_stops_at_the_target_precision():
    settings = RatingSettings(target_elo=50, budget_per_model=None)
    standings = rank(play(RatedJudge(RATINGS), TASKS, ["base", "twin", "late"], settings, 0)).models
    assert 40 < max(row.high - row.elo for row in standings) <= 50


def test_few_tasks_are_judged_in_full():
    asked = season(tasks=TASKS[:5])
    assert set(asked) == {(t, *pair) for t in TASKS[:5] for pair in combinations(sorted([*FOUNDERS, "tuned"]), 2)}


def test_a_new_checkpoint_or_a_latecomer_costs_only_its_own_matchups():
    before, after = season(), season([*FOUNDERS, "late"], latecomers=["late"])
    assert all("tuned" in matchup for matchup in before[180:])
    assert [matchup for matchup in after if "late" not in matchup] == before
    assert {"late", "tuned"} in [set(matchup[1:]) for matchup in after]
    with pytest.raises(BadInput, match="lait is not one of the contestants"):
        season(latecomers=["lait"])


def test_a_base_with_no_contestants_meets_only_its_checkpoint():
    assert {matchup[1:] for matchup in season(["base"])} == {("base", "tuned")}


def test_a_model_whose_matchups_all_fail_does_not_take_the_others_budget():
    def judge(matchups):
        return [verdict(*m, "failed") if "giant" in m else RatedJudge(RATINGS)([m])[0] for m in matchups]

    verdicts = play(judge, TASKS, FOUNDERS, RatingSettings(target_elo=None, budget_per_model=100), 0)
    assert len(verdicts) == 300
    assert sum(verdict.outcome == "failed" for verdict in verdicts) < 150


def test_a_vote_is_worth_most_where_the_order_is_open():
    values = vote_values(votes("ab" * 10) + votes("a" * 19 + "b", "x", "z") + votes("a" * 19 + "b", "y", "z"))
    assert max(values, key=values.get) == {"x", "y"}
    newcomer = vote_values(votes("aab" * 30), ["new"])
    assert min(newcomer, key=newcomer.get) == {"x", "y"}
    assert len(vote_values([], "xyz")) == 3


def test_the_last_votes_go_to_a_gap_that_they_could_still_reverse():
    a, b = np.repeat([[0, 1], [1, 2]], [30, 200], axis=1)
    belief = Belief(3, a, b, np.repeat([0.6, 0.5], [30, 200]))
    early, late = belief.values(left=1), belief.values(left=0.01)
    assert early[0, 1] > early[1, 2]
    assert late[0, 1] < late[1, 2]


def test_adaptive_pairing_orders_models_far_better_than_all_pairs_on_the_same_budget():
    adaptive, _ = simulations.errors_of_adaptive(33 * 48, 480, "even", runs=30)
    assert np.mean(adaptive) < 0.6 * np.mean(simulations.errors_of_all_pairs(24, "even", runs=100))


def test_intervals_cover_the_truth_under_adaptive_pairing():
    assert 0.93 <= simulations.coverage(24, 100, simulations.budget_of(33 * 24), runs=60)["ratings"] <= 0.97
