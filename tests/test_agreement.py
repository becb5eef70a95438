import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import stdtrit
from support import invoke
from voting import run_json, votes, write_table

from recuse import agree

OUTCOMES = ["a", "b", "tie"]


def panel(**raters):
    return [vote for rater, outcomes in raters.items() for vote in votes(outcomes, rater=rater)]


def random_grid(seed, raters=4, items=60):
    rng = np.random.default_rng(seed)
    return np.where(
        rng.random((raters, items)) < 0.5, rng.integers(3, size=items), rng.integers(3, size=(raters, items))
    )


def from_grid(grid):
    """-1 is no vote."""
    return panel(**{f"r{number}": [[*OUTCOMES, "-"][cell] for cell in row] for number, row in enumerate(grid)})


def fleiss_of(grid):
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    return fleiss_kappa(aggregate_raters(grid.T)[0])


def test_kappas_agree_with_statsmodels():
    from statsmodels.stats.inter_rater import cohens_kappa

    grid = random_grid(0)
    result = agree(from_grid(grid))
    assert result.fleiss_kappa == pytest.approx(fleiss_of(grid))
    assert result.unanimity == pytest.approx((grid == grid[0]).all(axis=0).mean())
    assert len(result.pairs) == 6
    for pair in result.pairs:
        one, other = (grid[int(rater[1])] for rater in pair.raters)
        assert pair.cohen_kappa == pytest.approx(cohens_kappa(pd.crosstab(one, other).to_numpy()).kappa)
    left_out = [fleiss_of(np.delete(grid, item, axis=1)) for item in range(60)]
    reach = stdtrit(59, 0.975) * np.sqrt(59 * np.var(left_out))
    assert result.fleiss_kappa_high - result.fleiss_kappa == pytest.approx(reach)


def test_alpha_agrees_with_evalica_on_uneven_panels():
    import evalica

    grid = np.where(np.random.default_rng(1).random((4, 60)) < 0.35, -1, random_grid(1))
    theirs = evalica.alpha(pd.DataFrame(np.where(grid < 0, np.nan, grid)), distance="nominal").alpha
    assert agree(from_grid(grid)).krippendorff_alpha == pytest.approx(theirs)


def test_kappa_is_null_with_a_reason_when_every_vote_is_the_same(tmp_path):
    path = write_table(tmp_path / "votes.csv", panel(one="a" * 20, other="a" * 20))
    result = run_json("agree", path)
    (pair,) = result["pairs"]
    assert result["raw_agreement"] == 1
    assert result["raw_agreement_low"] == pytest.approx(0.839, abs=1e-3)
    assert result["fleiss_kappa"] is result["krippendorff_alpha"] is pair["cohen_kappa"] is None
    assert "Every vote is the same" in result["reason"] == pair["reason"]
    assert "undefined" in invoke("agree", path).stdout


def test_a_missing_vote_is_no_category():
    result = agree(panel(p="abb-", q="ab-a", r="-bba"))
    assert result.krippendorff_alpha == 1
    assert {pair.raters: (pair.shared, pair.cohen_kappa) for pair in result.pairs} == {
        ("p", "q"): (2, 1),
        ("p", "r"): (2, None),
        ("q", "r"): (2, 1),
    }


def test_one_rater_has_nobody_to_agree_with():
    result = agree(panel(p="abab"))
    assert (result.raw_agreement, result.pairs) == (None, [])
    assert result.reason == "No match-up has the votes of two raters."


def test_a_matchup_is_the_same_in_either_order():
    assert agree(votes("aab", rater="p") + votes("bba", "y", "x", rater="q")).fleiss_kappa == 1


def test_a_judge_in_both_orders_has_one_seat_and_a_pool_has_many():
    both_orders = votes("aab", rater="judge") + votes("baa", "y", "x", rater="judge")
    result = agree(both_orders + votes(["a", "tie", "b"], rater="p"))
    assert (result.raw_agreement, result.pools) == (1, [])
    crowd = agree(votes("aab", rater="crowd") * 2 + votes("abb", rater="crowd"))
    assert (crowd.unanimity, crowd.pools) == (pytest.approx(2 / 3), ["crowd"])
    assert agree(both_orders, pools=["judge"]).raw_agreement == pytest.approx(2 / 3)


def test_adding_a_judge_and_putting_it_in_each_persons_place():
    grid = random_grid(2, raters=5)
    effect, _ = agree(from_grid(grid), judges=["r3", "r4"]).judges
    assert effect.added.fleiss_kappa.before == pytest.approx(fleiss_of(grid[:3]))
    assert effect.added.fleiss_kappa.after == pytest.approx(fleiss_of(grid[:4]))
    replaced = [agree(from_grid(np.delete(grid[:4], person, axis=0))).raw_agreement for person in range(3)]
    change = effect.substituted.raw_agreement
    assert change.after == pytest.approx(np.mean(replaced))
    assert change.change_low < change.after - change.before < change.change_high


def test_agreement_among_the_top_models_leaves_out_the_easy_matchups():
    easy = [vote for rater in "pq" for model in "xy" for vote in votes("aaaa", model, "weak", rater)]
    result = agree(panel(p="abab", q="baba") + easy, top=2)
    assert (result.top.models, result.top.raw_agreement) == (["x", "y"], 0)
    assert result.raw_agreement == pytest.approx(2 / 3)


@given(st.lists(st.lists(st.integers(-1, 2), min_size=5, max_size=5), min_size=1, max_size=4))
def test_any_panel_gives_numbers_or_null_and_bounds_around_them(grid):
    result = agree(from_grid([[0] * 5, *grid]))
    for name in ("fleiss_kappa", "krippendorff_alpha", "unanimity", "raw_agreement"):
        value, low, high = (getattr(result, name + end) for end in ("", "_low", "_high"))
        assert value is None or -1 <= value <= 1
        assert low is None or (low - 1e-9 <= value <= high + 1e-9 and low < high)
    assert "=nan" not in repr(result)


def test_the_names_of_the_models_do_not_move_a_kappa_when_both_orders_were_shown():
    def measured(weak):
        cast = []
        for rater, outcomes in {"j": "aaaaab", "k": "aaaabb", "l": "aaabab"}.items():
            mirrored = outcomes.translate(str.maketrans("ab", "ba"))
            for loser in ("n", weak):
                cast += votes(outcomes, "m", loser, rater) + votes(mirrored, loser, "m", rater)
        found = agree(cast)
        effect = found.judges[0].added.fleiss_kappa
        return found.fleiss_kappa, found.krippendorff_alpha, found.pairs[0].cohen_kappa, effect.before, effect.after

    assert measured("d") == pytest.approx(measured("z"))
    assert measured("z")[0] == pytest.approx((7 / 9 - 0.5) / 0.5)
