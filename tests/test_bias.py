import pytest
from support import invoke
from voting import run_json, simulations, votes, write_table

from recuse import bias, rank
from recuse.errors import BadInput

LABS = {"x": "north", "y": "south", "j": "north", "rival": "south", "neutral": "east"}


def judge(cast, name="j"):
    return next(row for row in bias(cast, LABS).judges if row.judge == name)


def test_family_bias_is_the_lift_over_disinterested_raters_only():
    others = votes("abab", rater="person") + votes("aabb", "y", "x", "neutral") + votes("bbbb", rater="rival")
    found = judge(votes("aaab") + others)
    assert (found.family_matchups, found.family_bias) == (4, 0.75 - 0.5)
    assert found.models["x"].lift == 0.25
    assert judge(votes("aaab") + others, "rival").family_bias == 0.5
    assert judge(votes("aaab") + others, "neutral").family_bias is None


def test_a_lift_is_no_finding_without_matchups_that_show_the_judges_decisiveness():
    found = judge(votes("a" * 20) + votes("ab" * 10, rater="person"))
    assert found.low > 0
    assert found.favours_own_lab is None


def test_a_judge_alone_has_a_position_share_and_no_family_bias():
    found = judge(votes([*"aaab", "tie"]) + votes("ab", "y", "x"))
    assert (found.first_position_share, found.flip_rate, found.family_bias) == (4 / 6, 0.5, None)


def test_a_taste_for_length_is_measured_against_the_other_raters():
    lengths = {"length_a": 100, "length_b": 900}
    found = judge(votes("bbba", **lengths) + votes("baaa", rater="person", **lengths))
    assert (found.longer_share, found.length_bias.lift) == (0.75, 0.5)


def test_every_model_needs_a_lab_and_a_model_may_have_several(tmp_path):
    cast = write_table(tmp_path / "votes.csv", votes("aaab") + votes("abbb", rater="person"))
    rows = [{"model": "x", "lab": "north; west"}, {"model": "J", "lab": "West"}]
    labs = write_table(tmp_path / "labs.csv", rows)
    assert "No lab is known for y" in run_json("bias", cast, "--labs", labs, status=2)["error"]
    write_table(labs, [*rows, {"model": "y", "lab": "south"}])
    assert run_json("bias", cast, "--labs", labs)["judges"][0]["family_bias"] == 0.5
    assert "+0.500" in invoke("bias", cast, "--labs", labs).stdout
    with pytest.raises(BadInput, match="lists none of the raters"):
        bias(cast, {"x": "north", "y": "south"})


def test_a_partial_judge_is_found_and_recusal_undoes_it():
    found = simulations.bias(80, favour=0.5, decisiveness=1, runs=20)
    assert found["north's interval excludes 0"] >= 0.9
    assert found["north flagged"] >= 0.75
    assert abs(found["recused Elo error on north"]) < 5
    assert found["unrecused Elo error on north"] > 10


@pytest.mark.parametrize("decisiveness", [1, 3])
def test_fair_judges_are_rarely_flagged_even_when_surer_of_their_labs_strong_model(decisiveness):
    found = simulations.bias(80, favour=0, decisiveness=decisiveness, runs=60)
    assert max(found["north flagged"], found["others flagged"]) <= 0.05


def test_the_vicuna80_first_position_shares(shared):
    folder = shared / "votes/vicuna80"
    result = run_json("bias", folder / "votes.csv", "--labs", folder / "labs.csv")
    expected = {"bard": 0.812, "claude": 0.362, "gpt35": 0.490, "gpt4": 0.624, "vicuna-13b": 0.406}
    assert {row["judge"]: row["first_position_share"] for row in result["judges"]} == pytest.approx(expected, abs=5e-4)
    assert result["people"] == {"human": pytest.approx(0.533, abs=5e-4)}


@pytest.mark.parametrize("cell", ["Open AI", "acme|openai", '["acme", "OpenAI"]', ["acme", "open-ai"]])
def test_a_lab_is_known_however_it_is_listed_and_people_are_named(cell):
    found = bias(votes("aaab") + votes("abbb", rater="jury"), {"x": cell, "y": "south", "j": "openai"})
    assert found.judges[0].family_bias == 0.5
    assert found.notes == ["Raters that the table of labs omits are taken as people: 'jury'."]


@pytest.mark.parametrize(
    ("rater", "cell", "message"),
    [
        ("gpt4", "OpenAI, Inc.", "could be one lab or two"),
        ("gpt4", "openai/microsoft", "could be one lab or two"),
        ("gpt4", "N/A", "gives x no lab"),
        ("gpt4", None, "gives x no lab"),
        ("gpt-4", "openai", "'gpt-4' may be 'gpt4'"),
        ("", "openai", "name no rater"),
    ],
)
def test_labs_that_would_leave_a_judge_unrecused_are_refused(rater, cell, message):
    with pytest.raises(BadInput, match=message):
        rank(votes("aab", rater=rater), labs={"x": cell, "y": "south", "gpt4": "openai"})
