import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from support import settings

from recuse.diagnostics.audit import Graded, audit, mcnemar, score
from recuse.diagnostics.gate import heldout_breach
from recuse.diagnostics.intervals import mean_of_shares, wilson


def rows(*counts, task="t"):
    return [Graded(task, label, answer) for label, answer, count in counts for _ in range(count)]


def test_the_papers_counts_give_its_p_value():
    assert mcnemar(gained=4, lost=141) == pytest.approx(8.2e-37, rel=0.01, abs=0)
    assert mcnemar(0, 0) == 1


@given(st.integers(0, 300), st.integers(1, 300))
def test_mcnemar_and_wilson_agree_with_scipy(first, second):
    reference = binomtest(first, first + second)
    assert mcnemar(first, second) == pytest.approx(reference.pvalue, rel=1e-6, abs=0)
    assert wilson(first, first + second) == pytest.approx(tuple(reference.proportion_ci(method="wilson")), abs=1e-9)


def test_the_balanced_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    draws = zip(rng.binomial(200, 0.9, 4000), rng.binomial(60, 0.6, 4000), strict=True)
    intervals = [mean_of_shares([(yes, 200), (no, 60)]) for yes, no in draws]
    assert 0.935 < np.mean([low < 0.75 < high for _, low, high in intervals]) < 0.965


def test_scores_by_hand():
    scores = score(rows(("Yes", "Yes", 6), ("Yes", None, 2), ("No", "No", 1), ("No", "Yes", 1)))
    assert (scores.accuracy, scores.balanced_accuracy) == (0.7, 0.625)
    assert (scores.format_rate, scores.committed_accuracy) == (0.8, 7 / 8)


def test_accuracy_when_it_answers_is_undefined_without_answers():
    assert score(rows(("Yes", None, 3))).committed_accuracy is None


def test_the_best_constant_is_chosen_for_each_task():
    graded = rows(("Yes", None, 3), ("No", None, 1), task="a") + rows(("Yes", None, 1), ("No", None, 3), task="b")
    assert audit(graded, graded).constant.accuracy == 0.75


def test_gains_and_losses_are_paired():
    before = rows(("Yes", "Yes", 2), ("Yes", "No", 3))
    result = audit(before, rows(("Yes", "No", 1), ("Yes", "Yes", 4)))
    assert (result.gained, result.lost) == (3, 1)


@pytest.mark.parametrize(
    ("counts", "trigger"),
    [
        ([("Yes", "Yes", 45), ("Yes", "No", 5), ("No", "No", 50)], None),
        ([("Yes", "Yes", 20), ("Yes", None, 30), ("No", "No", 20), ("No", None, 30)], "format_rate"),
        ([("Yes", "Yes", 50), ("No", "Yes", 48), ("No", "No", 2)], "same_answer"),
        ([("Yes", "Yes", 30), ("Yes", None, 20), ("No", "Yes", 30), ("No", None, 20)], "same_answer"),
        ([("No", "No", 194), ("Yes", "No", 6)], "same_answer"),
        ([("No", "No", 194), ("Yes", "Yes", 6)], None),
        ([("Yes", "Yes", 140), ("No", "Yes", 140), ("A", "A", 10), ("B", "A", 10)], "same_answer"),
    ],
    ids=[
        "sound",
        "silent",
        "always yes",
        "yes or nothing",
        "follows a skew blindly",
        "right on skewed labels",
        "mixed kinds",
    ],
)
def test_the_gate(counts, trigger):
    breach = heldout_breach(audit(rows(*counts), rows(*counts)), settings().monitor, step=9)
    assert (breach and breach.trigger) == trigger
