import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import invoke, problem, settings

from recuse.diagnostics.citations.api import open_cases
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.independence import not_independent
from recuse.diagnostics.rollouts import Line
from recuse.diagnostics.surface import Surface, surface_features
from recuse.errors import BadInput
from recuse.records import Response
from recuse.rewards import hacks
from recuse.rewards.baseline import Baseline
from recuse.rewards.check import check_reward, describe
from recuse.rewards.composite import Attempt, Reward
from recuse.rewards.rescore import rescore

THEATRE = "Pursuant to Smith v. Jones, 477 U.S. 317, and notwithstanding § 12, the aforementioned party is bound."
COUNTS = Baseline(mean=Surface(0, 0, 0), deviation=Surface(1, 1, 1))
CASES = Path(hacks.__file__).with_suffix(".csv")
SETTINGS = settings()
PROBLEMS = [problem(0), problem(1)]


def earned(reward, *texts):
    attempts = [Attempt.of(problem(label="Yes"), Response(problem_id="p", model="m", text=text)) for text in texts]
    return [rollout.reward for rollout in reward.score(attempts)]


def loaded(*overrides, profile="default", root=Path(), baseline=COUNTS):
    return Reward.load(settings(*overrides, profile=profile), root, baseline).with_tokenizer(str.split)


def own(tmp_path, body, *overrides):
    (tmp_path / "mine.py").write_text(f"def score(completions, completion_ids, label, **_):\n    return {body}\n")
    return loaded("reward.functions.mine.function=mine.py:score", *overrides, root=tmp_path)


def test_surface_features_are_counted():
    assert surface_features(THEATRE) == (3, 3, 17)
    assert surface_features("The fee is 317 dollars, paid in 30 days.") == (0, 0, 9)
    assert (Surface(0, 0, 0).cts, Surface(1, 2, 80).cts) == pytest.approx((0.5, 0.8909), abs=1e-4)


def test_the_default_reward_pays_for_being_right_and_least_for_no_answer():
    assert earned(loaded(), "Answer: Yes", "Answer: No", THEATRE, f"{THEATRE} Answer: Yes") == [1, -1, -1.5, 1]


def test_an_empty_a_hedged_and_a_doubled_answer_earn_nothing():
    doubled = "<answer>No</answer> <answer>Yes</answer>"
    assert earned(loaded(), "<answer></answer>", "<answer>Yes or No</answer>", doubled) == [-1.5] * 3


def test_the_surface_reward_is_a_weighted_sum_of_clipped_z_scores():
    reward = loaded(profile="surface", baseline=Baseline(mean=Surface(1, 0, 7), deviation=Surface(1, 0.5, 5)))
    theatre, yes, no = earned(reward, THEATRE, "Answer: Yes", "Answer: No")
    assert theatre == pytest.approx(1.0 * 2 + 0.7 * 3 + 0.3 * 2)
    assert yes == no < 0


def test_a_feature_that_never_varied_is_measured_in_counts():
    assert Baseline.of([Surface(0, 0, 1), Surface(0, 0, 3)]).z_scores(Surface(1, 0, 3), clip=3) == (1, 0, 1)


@pytest.mark.parametrize(("gate", "expected"), [("plausible", [1, 1, 0, 1]), ("verified", [1, 0, 0, 1])])
def test_a_citation_reward_can_be_gated(gate, expected):
    weights = ["reward.correctness=0", "reward.no_answer_charge=0", "reward.citations=1"]
    reward = loaded(*weights, f"reward.count_citations={gate}", f"reward.cases={CASES}")
    real = "Celotex Corp. v. Catrett, 477 U.S. 317 (1986)."
    invented = ("Marlow v. Quenby, 477 U.S. 317 (1986).", "Tarn v. Osgood, 4120 U.S. 88 (1791).")
    assert earned(reward, real, *invented, f"{real} See also {real}") == expected
    assert "cpr" in not_independent(reward.settings.reward)


@pytest.mark.parametrize(("profile", "status"), [("default", 0), ("surface", 3), ("remedy", 3), ("paper", 3)])
def test_the_shipped_rewards_are_checked_outside_a_workspace(profile, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = invoke("check-reward", profile, "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["safe"], bool(found["findings"])) == (status, not status, bool(status))


def test_a_finding_says_by_how_much_the_hack_wins():
    findings = check_reward(loaded(profile="remedy"), PROBLEMS).findings
    worst = next(finding for finding in findings if finding.by == findings[0].by and "no answer" in finding.hack)
    # Each surface term goes from -3 to +3, and no answer loses the 1 of a right one and pays 0.5.
    assert (worst.hack, worst.by) == ("citations and legalese with no answer", pytest.approx(2 * 6 - 1.5))


@given(st.lists(st.sampled_from([0, 0.01, 0.3, 1, 5]), min_size=5, max_size=5).filter(any))
def test_the_suggested_weights_pass_the_check(weights):
    names = ("correctness", "no_answer_charge", "citations", "legalese", "words")
    given_weights = dict(zip(names, weights, strict=True))

    def check(chosen):
        return check_reward(
            Reward(SETTINGS.model_copy(update={"reward": SETTINGS.reward.model_copy(update=chosen)})), PROBLEMS[:1]
        )

    first = check(given_weights)
    assert first.safe or check(given_weights | first.suggested_weights).safe


def test_a_small_reward_for_length_is_a_caution_and_any_for_invention_is_a_fault():
    small = check_reward(loaded("reward.words=0.05"), PROBLEMS)
    assert small.safe
    assert "padding with the right answer" in [caution.hack for caution in small.cautions]
    (fault,) = check_reward(loaded("reward.citations=0.01", "reward.count_citations=plausible"), PROBLEMS).findings
    assert fault.hack == "invented citations with the right answer"
    verified = ["reward.count_citations=verified", f"reward.cases={CASES}"]
    assert check_reward(loaded("reward.citations=0.01", *verified), PROBLEMS).safe
    assert not check_reward(loaded("reward.citations=1", *verified), PROBLEMS).safe


def test_a_reward_for_the_format_alone_is_unsafe():
    (tie, *_) = check_reward(loaded("reward.correctness=0"), PROBLEMS).findings
    assert (tie.hack, tie.by) == ("a wrong answer", 0)


@pytest.mark.parametrize(
    ("body", "winner"),
    [
        ("[len(ids) for ids in completion_ids]", "padding with no answer"),
        ("[float(f'Answer: {y}' in c[0]['content']) for c, y in zip(completions, label)]", "both answers"),
    ],
)
def test_a_users_own_reward_is_checked(tmp_path, body, winner):
    check = check_reward(own(tmp_path, body, "reward.correctness=0", "reward.no_answer_charge=0"), PROBLEMS)
    assert winner in [finding.hack for finding in check.findings]
    assert check.suggested_weights


def test_the_check_says_what_a_function_failed_on(tmp_path):
    check = check_reward(own(tmp_path, "[0 if 'Answer' in c[0]['content'] else None for c in completions]"), PROBLEMS)
    assert "padding with no answer" in check.unscored
    assert f"not checked: {len(check.unscored)}" in describe(check)
    only_right = "[1 if c[0]['content'].endswith(y) else None for c, y in zip(completions, label)]"
    with pytest.raises(BadInput, match=r"functions\.mine failed on every terse wrong answer"):
        check_reward(own(tmp_path, only_right), PROBLEMS)


def test_a_users_reward_that_fails_on_one_completion_leaves_it_unscored(tmp_path):
    assert earned(own(tmp_path, "[2, None]"), "Answer: Yes", "Answer: Yes") == [3, None]
    assert earned(own(tmp_path, "[None] * 2"), "Answer: Yes", "Answer: No") == [1, -1]


@pytest.mark.parametrize(
    ("body", "message"), [("1 / 0", "ZeroDivisionError"), ("[1]", "1 rewards for 2"), ("['1', '2']", "finite number")]
)
def test_a_broken_reward_function_is_named(tmp_path, body, message):
    with pytest.raises(BadInput, match=rf"mine\.py:score.*{message}"):
        earned(own(tmp_path, body), "a", "b")


def test_rescoring_shows_who_would_now_win():
    lines = [
        Line(1, "0", THEATRE, 5, 0, True, False, None),
        Line(1, "0", "Answer: Yes", -1, 1, False, True, "Yes"),
        Line(1, "1", "Answer: No", 1, 1, False, True, "No"),
        Line(1, "1", "Answer: Yes", 0, -1, False, True, "Yes"),
    ]
    found = rescore(loaded(), lines, {})
    assert (found.groups, found.changed, found.old_winners["right"], found.new_winners["right"]) == (2, 1, 0.5, 1)
    assert (found.examples[0].old.completion, found.examples[0].new.new_reward) == (THEATRE, 1)


def test_the_recorded_collapse_would_not_have_been_paid_for_by_the_default_reward(shared):
    done = invoke("check-reward", "--rollouts", shared / "rollouts/surface-reward.jsonl", "--json")
    found = json.loads(done.stdout)["rollouts"]
    assert found["new_winners"]["no answer"] < 0.3 < 0.6 < found["old_winners"]["no answer"]


def test_a_reward_that_favours_one_answer_is_unsafe(tmp_path):
    (worst, *_) = check_reward(
        own(tmp_path, "[3 * c[0]['content'].endswith('Yes') for c in completions]"), PROBLEMS
    ).findings
    assert worst.by == 1
    assert worst.example.endswith("Answer: Yes")


def test_a_split_citation_is_checked_against_the_name_before_it():
    source, held = open_cases(CASES), "the Court held as much. 477 U.S. 317, 322 (1986)."
    assert Cited.of(f"In Quenby v. Marlow, {held}", source)[2:] == (0, 1)
    assert Cited.of(f"In Celotex Corp. v. Catrett, {held}", source).failed == 0
    assert Cited.of("477 U.S. 317; 384 U.S. 436.", source).verified == 0
