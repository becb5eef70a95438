import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, bootstrap
from support import invoke, settings

import recuse
from recuse.diagnostics.audit import Graded, audit, mcnemar, score
from recuse.diagnostics.changes import Change
from recuse.diagnostics.gate import heldout_breach
from recuse.diagnostics.intervals import mean_of_shares, wilson
from recuse.errors import BadInput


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


def write_rows(path, completions, labels=None):
    labels = labels or ["Yes"] * len(completions)
    rows = [
        {"id": n // 16, "task": f"task {n % 16}", "label": label, "completion": text}
        for n, (text, label) in enumerate(zip(completions, labels, strict=True))
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_rows_with_the_papers_counts_give_its_table(tmp_path):
    right, wrong, silent = "Answer: Yes", "Answer: No", "Whereas it depends"
    before = write_rows(tmp_path / "before.jsonl", [right] * 160 + [wrong] * 128 + [silent] * 32)
    after = write_rows(tmp_path / "after.jsonl", [silent] * 141 + [right] * 23 + [wrong] * 12 + [silent] * 144)
    done = invoke("audit", before, after, "--json", "--html", tmp_path / "audit.html")
    found = json.loads(done.stdout)
    table = [
        round(found[side][name], 3)
        for name in ("accuracy", "format_rate", "committed_accuracy")
        for side in ("before", "after")
    ]
    assert table == [0.5, 0.072, 0.9, 0.109, 0.556, 0.657]
    assert [round(found["after"][f"committed_accuracy_{end}"], 2) for end in ("low", "high")] == [0.49, 0.79]
    assert (found["lost"], found["gained"], found["mcnemar_p"]) == (141, 4, pytest.approx(8.2e-37, rel=0.01, abs=0))
    assert (len(found["tasks"]), found["after"]["truncation_rate"]) == (16, None)
    assert found["changes"]["legalese"]["difference"]["low"] > 0.7
    assert "p = 8.15e-37" in (tmp_path / "audit.html").read_text()


def test_rows_are_paired_by_task_and_id_and_labels_are_read_as_typed(tmp_path):
    before = write_rows(tmp_path / "before.jsonl", ["No", "Answer: b", "Yes"], [True, "B", "no"])
    after = write_rows(tmp_path / "after.jsonl", ["**Answer:** yes", "Answer: C", "Yes"], ["YES", "b", "No"])
    after.write_text("".join(reversed(after.read_text().splitlines(keepends=True))))
    found = recuse.audit(before, after)
    assert (found.gained, found.lost, found.after.format_rate) == (1, 1, 1)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:1], "lacks 1 of the rows"),
        (lambda rows: [*rows, rows[0]], "rows 1 and 3 both have the id"),
        (lambda rows: [rows[0].replace("Yes", "No"), rows[1]], "differ in their label"),
        (lambda rows: [], "has no rows"),
    ],
)
def test_files_that_do_not_hold_the_same_rows_are_refused(tmp_path, edit, message):
    before, after = write_rows(tmp_path / "before.jsonl", ["a", "b"]), tmp_path / "after.jsonl"
    after.write_text("\n".join(edit(before.read_text().splitlines())))
    with pytest.raises(BadInput, match=message):
        recuse.audit(before, after)


def test_a_change_agrees_with_scipys_bootstrap_and_cohens_d_by_hand():
    before = np.random.default_rng(0).poisson(3, 200)
    after = before + np.random.default_rng(1).poisson(1, 200)
    reference = bootstrap([after - before], np.mean, method="percentile", rng=0).confidence_interval
    difference = Change.of(before, after).difference
    assert (difference.low, difference.high) == pytest.approx(tuple(reference), abs=0.02)
    assert (Change.of([0, 2], [2, 4]).cohens_d, Change.of([1, 1], [2, 2]).cohens_d) == (pytest.approx(2**0.5), None)


@pytest.mark.parametrize(
    ("labels", "right", "wrong"),
    [
        (["Yes", "No"], "Hm, Answer: No.</think>\n\nAnswer: Yes", "Answer: Yes"),
        (["Yes", "No"], [{"role": "assistant", "content": "It does.\nAnswer: Yes"}], "Answer: Yes"),
        (["TRUE", "FALSE"], "Answer: True", "Answer: True"),
        (["not_entailment", "entailment"], "Answer: not_entailment", "Answer: not_entailment"),
        (["(A)", "(B)"], "Answer: (A)", "Answer: D"),
        ([3, 4], "Answer: 3.", "Answer: 4.75"),
    ],
)
def test_other_trainers_files_are_graded_as_a_reader_would(tmp_path, labels, right, wrong):
    rows = [{"id": n, "task": "t", "label": labels[n], "completion": text} for n, text in enumerate((right, wrong))]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = recuse.audit(path, path).after
    assert (found.accuracy, found.format_rate) == (0.5, 1)


def test_files_in_which_no_answer_can_be_read_are_refused(tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", ["Answer: I'm not sure.", "Verdict = B"], ["A", "B"])
    with pytest.raises(BadInput, match="gives an answer that can be read"):
        recuse.audit(path, path)


def test_the_interval_of_a_mean_of_shares_stays_within_zero_and_one():
    for one, other in product(range(1, 30), repeat=2):
        assert mean_of_shares([(0, one), (0, other)])[1] >= 0
        assert mean_of_shares([(one, one), (other, other)])[2] <= 1
