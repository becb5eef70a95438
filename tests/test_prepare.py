import sys
from collections import Counter
from importlib.resources import files

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import problem

from recuse.data.catalog import Catalog
from recuse.data.rules import are_sound
from recuse.data.splits import assign_splits, select
from recuse.data.starter import starter_problems
from recuse.data.validation import validate
from recuse.errors import BadInput


def sides(problems, seed=0):
    return {p.id: p.split for p in assign_splits(problems, 0.3, seed)}


@given(st.lists(st.integers(0, 10**6), unique=True), st.integers(0, 99))
def test_adding_or_reordering_rows_moves_none_across_the_split(numbers, seed):
    problems = [problem(number) for number in numbers]
    assert sides(problems[::2], seed).items() <= sides(problems[::-1], seed).items()


def test_each_task_is_split_near_the_share_and_the_seed_matters():
    problems = [problem(number, task=f"t{number % 3}") for number in range(3000)]
    counts = Counter(p.task for p in assign_splits(problems, 0.3, 0) if p.split == "heldout")
    assert sorted(counts) == ["t0", "t1", "t2"]
    assert all(250 < count < 350 for count in counts.values())
    assert sides(problems, 0) != sides(problems, 1)


def test_a_documents_rows_stay_together_across_tasks():
    named = [problem(n, task=f"t{n % 7}", document_id=f"contract {n % 20}") for n in range(200)]
    quoted = [problem(n, text=f"Contract {n % 20}", instructions=f"Question {n}?") for n in range(200)]
    for problems in (named, quoted):
        found = {(number % 20, p.split) for number, p in enumerate(assign_splits(problems, 0.3, 0))}
        assert len(found) == 20
        assert {split for _, split in found} == {"train", "heldout"}


def test_a_cap_is_spread_over_tasks_and_long_rows_are_counted():
    problems = [problem(number, task="big" if number > 2 else "small") for number in range(100)]
    kept, selection = select(problems, lambda p: p.id != "p0", total=10, per_task=None, seed=0)
    assert (selection.kept_by_task, selection.too_long, selection.available) == ({"big": 8, "small": 2}, 1, 100)
    assert "p0" not in [p.id for p in kept]
    assert select(problems, bool, None, per_task=5, seed=0)[1].kept_by_task == {"big": 5, "small": 3}


SOUND = [problem(number, split="train" if number < 2 else "heldout") for number in range(4)]


@pytest.mark.parametrize(
    ("problems", "message"),
    [
        ([], "rule not_empty"),
        ([*SOUND, problem(9, label="Maybe")], "q.csv, row 9: rule label: the answer 'Maybe' is not one of Yes, No"),
        ([*SOUND, problem(9, label=None)], "q.csv, row 9: rule label"),
        ([*SOUND, problem(9, instructions=" ")], "q.csv, row 9: rule schema: the question is empty"),
        ([*SOUND, problem(9, text="CLAUSE  number 1.")], r"row 1: rule duplicate.*\n.*row 9: rule duplicate"),
        ([*SOUND, problem(9, id="p0")], "row 9: rule unique_id"),
        ([*SOUND, problem(9, "Clause number 0.", instructions="And?", split="heldout")], "row 9: rule overlap"),
        (
            [*SOUND, problem(9, "Clause number 0.", instructions="And?", split="heldout", document_id="another")],
            "row 9: rule overlap",
        ),
        (SOUND[:3], "rule split_labels: the heldout split"),
    ],
)
def test_a_failure_names_the_file_the_row_and_the_rule(problems, message):
    with pytest.raises(BadInput, match=message):
        validate(problems, "q.csv", splits=True)
    assert are_sound(problems) == ("overlap" in message or "split_labels" in message)


def test_data_docs_are_written_on_failure_without_documents_or_outside_requests(tmp_path):
    with pytest.raises(BadInput):
        validate([*SOUND, problem(8, "Privileged"), problem(9, "Privileged")], "q.csv", docs=tmp_path)
    pages = [page.read_text() for page in tmp_path.rglob("*.html")]
    assert any("Failed" in page for page in pages)
    assert all("default-src 'none'" in page and "Privileged" not in page for page in pages)


def test_the_starter_set_is_valid_balanced_and_held_out_in_its_wordings():
    problems = starter_problems()
    validate(problems, "starter", splits=True)
    assert set(Counter((p.task, p.split, p.label) for p in problems).values()) == {30, 14}

    def wordings(node, split):
        if isinstance(node, dict):
            return set(node[split]) if split in node else set().union(*(wordings(n, split) for n in node.values()))
        return set()

    source = yaml.safe_load(files("recuse.data").joinpath("starter.yaml").read_text())
    assert len(wordings(source, "heldout")) > 30
    assert not wordings(source, "train") & wordings(source, "heldout")
    asked = {split: {p.instructions for p in problems if p.split == split} for split in ("train", "heldout")}
    assert not asked["train"] & asked["heldout"]


def test_a_sound_table_is_added_without_loading_great_expectations(workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "recuse.data.validation", None)
    (table := tmp_path / "q.csv").write_text("question,answer\nIs it so?,Yes\n")
    assert len(Catalog(workspace).add("q", "table", table, []).problems) == 1
