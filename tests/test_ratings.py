import csv
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from recuse.diagnostics.audit import Graded, audit
from recuse.errors import RecuseError
from recuse.ranking.board import build_board
from recuse.ranking.bradley_terry import ELO_PER_LOGIT, fit_ratings
from recuse.ranking.page import render_page
from recuse.records import Preference

NO_PRIOR = 1e-9


def votes(outcomes, a="x", b="y"):
    return [Preference(task=str(n), model_a=a, model_b=b, winner=w, rater="j") for n, w in enumerate(outcomes)]


def board(cast, models):
    labs = dict.fromkeys(models, frozenset({"lab"}))
    names = {"training_id": "t", "checkpoint": models[0], "base": models[1]}
    return build_board(cast, **names, model_labs=labs, judge_labs={"j": frozenset({"other"})}, prior_games=1)


def test_three_wins_to_one_is_191_points_around_1000():
    (ratings,) = fit_ratings(votes("aaab"), NO_PRIOR)
    assert ratings.gap("x", "y").value == pytest.approx(400 * math.log10(3))
    assert ratings.elo("x").value + ratings.elo("y").value == pytest.approx(2000)


def test_ties_are_half_wins_and_failures_are_no_votes():
    (ratings,) = fit_ratings(votes([*"aaab", "tie", "tie", "both_bad", "both_bad", "failed"]), NO_PRIOR)
    assert ratings.gap("x", "y").value == pytest.approx(88.7, abs=0.1)


def test_an_unbeaten_model_gets_a_finite_flagged_rating_with_width():
    (ratings,) = fit_ratings(votes("a" * 12), prior_games=1)
    gap = ratings.gap("x", "y")
    assert ratings.one_sided == {"x", "y"}
    assert gap.low + 100 < gap.value < 1000


def test_votes_that_cannot_show_their_spread_give_no_interval():
    one_task = [vote.model_copy(update={"task": "only"}) for vote in votes("aab")]
    assert fit_ratings(one_task, 1)[0].elo("x").low is None
    assert fit_ratings(votes(["tie"] * 5), 1)[0].elo("x") == (1000, None, None)


def test_models_that_are_not_linked_are_not_compared():
    apart = votes("aab") + votes("abb", "v", "w")
    assert [group.models for group in fit_ratings(apart, 1)] == [["v", "w"], ["x", "y"]]
    assert fit_ratings(apart, 1)[1].gap("x", "y") == fit_ratings(votes("aab"), 1)[0].gap("x", "y")
    with pytest.raises(RecuseError, match="one scale"):
        board(apart, ["x", "y", "v", "w"])


@given(st.lists(st.tuples(st.permutations("wxyz"), st.sampled_from(["a", "b", "tie"])), min_size=1), st.randoms())
def test_order_names_and_sides_do_not_matter(games, rng):
    cast = [votes([winner], order[0], order[1])[0] for order, winner in games]
    rename, flip = dict(zip("wxyz", "dcba", strict=True)), {"a": "b", "b": "a", "tie": "tie"}
    mirrored = [votes([flip[v.winner]], rename[v.model_b], rename[v.model_a])[0] for v in cast]
    rng.shuffle(mirrored)
    first, second = ({m: g.elo(m).value for g in fit_ratings(v, 1) for m in g.models} for v in (cast, mirrored))
    assert {rename[model]: elo for model, elo in first.items()} == pytest.approx(second, abs=1e-6)


def test_intervals_cover_the_truth_when_votes_on_a_task_agree():
    rng, covered = random.Random(0), []
    for _ in range(500):
        cast = votes(["a" if rng.random() < expit(0.5) else "b" for _ in range(60)])
        gap = fit_ratings(cast * 4, prior_games=1)[0].gap("x", "y")
        covered.append(gap.low < 0.5 * ELO_PER_LOGIT < gap.high)
    assert 0.92 < np.mean(covered) < 0.98


def test_the_vicuna80_reference_ratings(shared):
    with (shared / "votes/vicuna80/votes.csv").open() as file:
        cast = [Preference(**row) for row in csv.DictReader(file) if row["rater"] == "human"]
    (ratings,) = fit_ratings(cast, NO_PRIOR)
    expected = {"gpt4": 135.4, "claude": 117.8, "vicuna-13b": -42.6, "gpt35": -95.1, "bard": -115.5}
    assert {model: ratings.elo(model).value - 1000 for model in expected} == pytest.approx(expected, abs=0.06)


def test_the_board_counts_each_outcome_and_its_page_keeps_names_as_text():
    name = "<script>alert(1)</script>"
    built = board(votes([*"aaab", "tie", "both_bad", "failed"], name), [name, "y"])
    top = built.models[0]
    assert (top.model, top.wins, top.losses, top.ties, top.both_bad) == (name, 3, 1, 1, 1)
    assert (built.judged, built.failed) == (6, 1)
    graded = [Graded(name, "Yes", None)]
    page = render_page(built, audit(graded, graded))
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert f"<td>{top.elo:.0f}</td>" in page
