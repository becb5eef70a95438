import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, stdtrit
from voting import RatedJudge, by_model, gap, run_json, simulations, verdict, votes

from recuse import rank
from recuse.errors import BadInput, RecuseError
from recuse.ranking import likelihood
from recuse.ranking.bradley_terry import ELO_PER_LOGIT, fit_ratings
from recuse.ranking.text import ranking_text


def random_table(seed, size=600, models=6, tasks=15):
    rng = np.random.default_rng(seed)
    task, a = rng.integers(tasks, size=size), rng.integers(models, size=size)
    b = (a + rng.integers(1, models, size)) % models
    on_task = np.linspace(-1, 1, models) + rng.normal(0, 1, (tasks, models))
    length_a, length_b = rng.integers(20, 400, (2, size))
    lead = on_task[task, a] - on_task[task, b] + (length_a - length_b) / (length_a + length_b) + rng.logistic(size=size)
    winner = np.select([lead > 0.3, lead < -0.3], ["a", "b"], "tie")
    columns = {"task": task, "model_a": a, "model_b": b, "winner": winner, "length_a": length_a, "length_b": length_b}
    return pd.DataFrame(columns)


def elos(standings):
    return np.array([standing.elo for standing in sorted(standings, key=lambda standing: standing.model)])


def test_three_wins_to_one_is_191_points_around_1000():
    ranking = rank(votes("aaab"))
    assert gap(ranking.models) == pytest.approx(400 * math.log10(3))
    assert sum(elos(ranking.models)) == pytest.approx(2000)


def test_ties_are_half_wins_and_failures_are_no_votes():
    ranking = rank(votes([*"aaab", "tie", "tie", "both_bad", "both_bad", "failed"]))
    top, (meeting,) = ranking.models[0], ranking.head_to_head
    assert gap(ranking.models) == pytest.approx(88.7, abs=0.1)
    assert (top.wins, top.losses, top.ties, top.both_bad, meeting.win_rate) == (3, 1, 2, 2, 0.625)
    assert (ranking.judged, ranking.failed) == (8, 1)


def test_only_ties_give_equal_ratings_and_ranks():
    assert {(row.elo, row.low, row.rank) for row in rank(votes(["tie"] * 5)).models} == {(1000, None, 1)}


def test_failures_are_counted_by_cause_and_all_failing_is_an_error():
    failed = [verdict(str(n), "x", "y", "failed", cause=cause) for n, cause in enumerate(["invalid", "unavailable"])]
    ranking = rank([*failed, *(verdict(f"p{n}", "x", "y", winner) for n, winner in enumerate("aaaaaabb"))])
    assert (ranking.head_to_head[0].win_rate, ranking.failures) == (0.75, {"invalid": 1, "unavailable": 1})
    with pytest.raises(RecuseError, match="Every match-up failed"):
        rank(failed)
    assert rank(votes("ab") + votes(["failed"], "x", "z")).notes == ["Every match-up of z failed, so it has no rating."]


def test_models_that_are_not_linked_are_not_compared():
    ranking = rank(votes("aab") + votes("abbbb", "v", "w"), bases={"x": "v"})
    assert ranking.groups == [["v", "w"], ["x", "y"]]
    assert [(row.model, row.group, row.rank) for row in ranking.models] == [
        ("w", 1, 1), ("v", 1, 2), ("x", 2, 1), ("y", 2, 2),
    ]  # fmt: skip
    assert ranking.checkpoints[0].gain is None
    assert "[group" not in ranking_text(ranking.model_copy(update={"by_margin": ranking.models}))
    assert gap(ranking.models) == gap(rank(votes("aab")).models)


def test_an_unbeaten_model_is_finite_and_flagged_and_a_model_of_one_game_has_no_interval():
    rows = by_model(rank(votes("a" * 10, "A", "B") + votes("ab" * 5, "B", "C") + votes("b", "D", "C")).models)
    assert rows["B"].elo < rows["A"].elo < 2000
    assert rows["A"].high - rows["A"].low > 400
    assert [model for model, row in rows.items() if row.one_sided] == ["A", "D"]
    assert rows["B"].elo == pytest.approx(rows["C"].elo)
    assert (rows["D"].low, rows["D"].samples_missing, rows["B"].samples_missing) == (None, 1, 0)
    assert (rows["D"].best_rank, rows["D"].worst_rank) == (1, 4)


def test_twelve_of_twelve_has_wilsons_interval():
    ranking = rank(votes("a" * 12))
    (meeting,) = ranking.head_to_head
    assert (meeting.low, meeting.high) == pytest.approx((0.7575, 1), abs=1e-4)
    assert ranking.models[0].high - ranking.models[0].low > 200


def test_votes_on_one_task_give_no_interval():
    ranking = rank(votes("aab" * 9, task="only"))
    assert {row.low for row in [*ranking.models, *ranking.head_to_head]} == {None}


def test_tasks_that_all_end_alike_still_leave_an_interval():
    top = rank(votes("a" * 9) * 2 + votes("b" * 9)).models[0]
    assert top.high - top.elo == pytest.approx(1.96 * ELO_PER_LOGIT / 2 / math.sqrt(27 * 2 / 9), rel=1e-3)


def test_repeating_each_tasks_votes_does_not_narrow_the_interval():
    once = votes("aabab" * 8)
    assert rank(once * 10).models[0].low == pytest.approx(rank(once).models[0].low)


GAMES = st.tuples(st.integers(0, 3), st.permutations("wxyz"), st.sampled_from(["a", "b", "tie"]))


@given(st.lists(GAMES, min_size=1), st.randoms())
def test_order_names_and_sides_do_not_matter(games, rng):
    cast = [votes([winner], order[0], order[1], task=str(task))[0] for task, order, winner in games]
    rename, flip = dict(zip("wxyz", "hgfe", strict=True)), {"a": "b", "b": "a", "tie": "tie"}
    mirrored = [votes([flip[v.winner]], rename[v.model_b], rename[v.model_a], task=v.task)[0] for v in cast]
    rng.shuffle(mirrored)
    renamed = by_model(rank(mirrored).models)
    for row in rank(cast).models:
        other = renamed[rename[row.model]]
        assert (row.elo, row.one_sided) == pytest.approx((other.elo, other.one_sided), abs=1e-6)
        assert row.low == pytest.approx(other.low, abs=0.01)


def test_ratings_agree_with_evalica():
    import evalica

    table = random_table(0)
    winners = table["winner"].map({"a": evalica.Winner.X, "b": evalica.Winner.Y, "tie": evalica.Winner.Draw})
    scores = evalica.bradley_terry(table["model_a"], table["model_b"], winners, tolerance=1e-12, limit=5000).scores
    theirs = 400 * np.log10(scores.sort_index().to_numpy())
    assert elos(rank(table).models) == pytest.approx(1000 + theirs - theirs.mean(), abs=1e-4)


def test_length_controlled_ratings_agree_with_statsmodels():
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    table = random_table(1)
    longer = (table["length_a"] - table["length_b"]) / (table["length_a"] + table["length_b"])
    design = np.c_[(np.eye(6)[table["model_a"]] - np.eye(6)[table["model_b"]])[:, 1:], longer]
    scores = table["winner"].map({"a": 1, "b": 0, "tie": 0.5}).to_numpy()
    theirs = ELO_PER_LOGIT * np.r_[0, GLM(scores, design, families.Binomial()).fit().params[:-1]]
    assert elos(rank(table).length_controlled) == pytest.approx(1000 + theirs - theirs.mean(), abs=0.1)


def test_length_control_removes_a_lead_that_only_length_gave():
    rng = np.random.default_rng(0)
    long, short = rng.integers(100, 600, 3000), rng.integers(50, 300, 3000)
    winner = np.where(rng.random(3000) < expit(3 * (long - short) / (long + short)), "a", "b")
    ranking = rank(
        pd.DataFrame({"model_a": "x", "model_b": "y", "winner": winner, "length_a": long, "length_b": short})
    )
    assert gap(ranking.models) > 100
    assert abs(gap(ranking.length_controlled)) < 20


@pytest.mark.parametrize("batch_cells", [1, 10**6])
def test_intervals_match_refitting_without_each_task(monkeypatch, batch_cells):
    monkeypatch.setattr(likelihood, "_BATCH_CELLS", batch_cells)
    table = random_table(2).query("model_a != task and model_b != task")
    task, a, b = table[["task", "model_a", "model_b"]].to_numpy().T
    scores = table["winner"].map({"a": 1, "b": 0, "tie": 0.5}).to_numpy()
    refits = [fit_ratings(*(column[task != out] for column in (task, a, b, scores)), 1)[0].elo for out in range(15)]
    exact = stdtrit(13, 0.975) * np.sqrt(14 * np.var(refits, axis=0))
    assert fit_ratings(task, a, b, scores, 1)[0].reach() == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize(("num_tasks", "runs"), [(24, 200), (200, 100)])
def test_intervals_cover_the_truth_when_strength_varies_by_task(num_tasks, runs):
    found = simulations.coverage(num_tasks, 200, None, runs)
    assert 0.93 <= found["ratings"] <= 0.97
    assert 0.93 <= found["gaps"] <= 0.97
    assert found["ranks"] >= 0.95
    assert found["if votes were independent"] < 0.8


def test_margins_are_shares_of_a_win():
    ranking = rank(votes("aa", margin=-0.5))
    assert gap(ranking.by_margin) == pytest.approx(400 * math.log10(3))
    assert ranking.length_controlled == []


def test_a_checkpoint_can_gain_overall_and_regress_on_an_axis():
    verdicts = RatedJudge({"tuned": 200, "base": 0})([(str(task), "tuned", "base") for task in range(80)])
    ranking = rank(verdicts, bases={"tuned": "base"})
    (progress,) = ranking.checkpoints
    assert progress.gain.low > 0
    assert progress.regressions == ["style"]
    assert by_model(ranking.axes["style"])["tuned"].wins == sum(v.criteria[1].score > 0 for v in verdicts)
    assert [(row.best_rank, row.worst_rank) for row in ranking.models] == [(1, 1), (2, 2)]


def test_versions_of_a_judge_are_mixed_only_when_asked():
    cast = votes("aaab", rater_version="1") + votes("abbb", rater_version="2") + votes("ab", rater="other")
    with pytest.raises(BadInput, match="j come from 2 versions: '1', '2'"):
        rank(cast)
    assert rank(cast, versions=["2"]).raters == {"j": ["2"], "other": [""]}
    assert "pooled" in rank(cast, mix_versions=True).notes[0]


def test_labs_leave_out_a_judges_votes_on_its_own_lab():
    ranking = rank(
        votes("aaaa", rater="kin") + votes("ab", rater="person"), labs={"X": "n", "y": "s", "kin": ["w", "N"]}
    )
    assert (gap(ranking.models), ranking.judged) == (0, 2)
    assert ranking.notes[-1] == "Left out 4 votes of judges on their own lab's match-ups."


def test_two_judges_agreement_overall_and_above_the_margin():
    one = votes("aaab", rater="one", margin=0.4)
    other = votes("aab-", rater="other", margin=0.4) + votes("---a", rater="other", margin=0.01)
    ranking = rank(one + other)
    assert (ranking.double_judged.matchups, ranking.double_judged.agreement) == (4, 0.5)
    assert (ranking.double_judged_clear.matchups, ranking.double_judged_clear.agreement) == (3, 2 / 3)


def test_a_judge_that_always_picks_the_first_flips_and_names_no_winner():
    ranking = rank(votes("aaa") + votes("aaa", "y", "x"))
    assert (gap(ranking.models), ranking.flipped) == (0, 3)


@pytest.mark.parametrize(
    ("rater", "expected"),
    [("human", [135.4, 117.8, -42.6, -95.1, -115.5]), ("gpt4", [276.1, 146.5, -113.8, -118.2, -190.5])],
)
def test_the_vicuna80_reference_ratings(shared, rater, expected):
    rows = run_json("rank", shared / "votes/vicuna80/votes.csv", "--rater", rater)["models"]
    assert [row["model"] for row in rows] == ["gpt4", "claude", "vicuna-13b", "gpt35", "bard"]
    assert [row["elo"] - 1000 for row in rows] == pytest.approx(expected, abs=0.051)
    if rater == "gpt4":
        assert [row["win_rate"] for row in rows] == pytest.approx(
            [0.85625, 0.70859, 0.34844, 0.34219, 0.24453], abs=1e-5
        )


def test_llmfao_is_read_as_published(shared):
    ranking = rank(shared / "votes/llmfao/crowd-comparisons.csv")
    assert (len(ranking.models), ranking.judged, ranking.num_tasks, len(ranking.raters)) == (59, 8931, 13, 124)
    assert rank(shared / "votes/llmfao/gpt4-crowd-comparisons.csv").judged == 2139
