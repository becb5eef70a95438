import json
import shutil

import pytest
from support import ROOT, commit, invoke, program

from recuse.data.catalog import Catalog
from recuse.data.datasets import load_problems
from recuse.errors import BadInput, RecuseError
from recuse.stages import endings
from recuse.stages.outputs import Outputs
from recuse.versioning import data_hash, push
from recuse.workspace import Workspace

TABLE = "question,answer\nIs one so?,Yes\nIs two so?,No\n"


@pytest.fixture
def table(workspace, tmp_path):
    path = tmp_path / "My leases.csv"
    path.write_text(TABLE)
    added = invoke("data", "add", "table", path, "--json")
    assert json.loads(added.stdout) == {
        "dataset": "My-leases",
        "rows": 2,
        "tasks": {"My-leases": 2},
        "responses": 0,
        "providers": None,
    }
    return path


def questions(workspace):
    return [problem.instructions for problem in load_problems(workspace.data, [], [])]


def test_a_new_workspace_has_the_data_that_the_project_committed(workspace):
    committed = program("git", "show", "HEAD:data.dvc", cwd=ROOT).stdout
    assert f"md5: {data_hash(workspace)}" in committed


def test_added_data_takes_the_starter_sets_place_until_it_is_removed(workspace, table):
    added = data_hash(workspace)
    assert questions(workspace) == ["Is one so?", "Is two so?"]
    assert invoke("data", "remove", "My-leases").exit_code == 0
    assert len(questions(workspace)) == 616
    assert data_hash(workspace) != added


def test_a_changed_source_is_taken_in(workspace, table):
    before = data_hash(workspace)
    Catalog(workspace).sync()
    assert data_hash(workspace) == before
    table.write_text(TABLE + "Is three so?,Yes\n")
    Catalog(workspace).sync()
    assert len(questions(workspace)) == 3
    assert data_hash(workspace) != before


def test_a_bad_table_changes_nothing(workspace, table):
    before = data_hash(workspace)
    table.write_text(TABLE + "Is three so?,Perhaps\n")
    refused = invoke("data", "add", "table", table)
    assert refused.exit_code == 2
    assert "My leases.csv, row 4: rule label" in refused.stderr
    assert (data_hash(workspace), len(questions(workspace))) == (before, 2)


def test_a_name_cannot_be_taken_over_or_leave_the_folder(table, tmp_path):
    other = shutil.copy(table, tmp_path / "other.csv")
    for name, message in [("My-leases", "comes from"), ("starter", "taken"), ("../x", "cannot name")]:
        refused = invoke("data", "add", "table", other, "--name", name)
        assert refused.exit_code == 2
        assert message in refused.stderr


def test_a_file_of_the_users_in_the_data_folder_is_never_overwritten(workspace, table):
    mine = workspace.data / "mine.jsonl"
    mine.write_text(content := '{"question": "So?", "answer": "Yes"}')
    assert invoke("data", "add", "table", mine).exit_code == 2
    assert invoke("data", "add", "table", table, "--name", "mine").exit_code == 2
    assert mine.read_text() == content


def test_an_edit_to_a_dataset_is_kept_and_so_is_undoing_it(workspace, table):
    stored = workspace.data / "My-leases.jsonl"
    original = stored.read_text()
    for content in (original.replace("one", "1"), original):
        stored.write_text(content)
        Catalog(workspace).sync()
        assert stored.read_text() == content


def test_data_follows_a_pointer_that_git_moved_but_never_over_an_edit(workspace, table):
    commit(workspace.root)
    invoke("data", "remove", "My-leases")
    table.unlink()
    program("git", "checkout", ".", cwd=workspace.root)
    (workspace.data / "notes.txt").write_text("mine")
    with pytest.raises(RecuseError, match=r"notes\.txt has changes"):
        Catalog(workspace).sync()
    (workspace.data / "notes.txt").unlink()
    Catalog(workspace).sync()
    assert len(questions(workspace)) == 2


def test_a_clone_without_the_source_pulls_the_data_or_says_that_it_cannot(workspace, table, tmp_path):
    program("dvc", "remote", "add", "--default", "team", tmp_path / "remote", cwd=workspace.root)
    commit(workspace.root)
    table.unlink()
    program("git", "clone", workspace.root, tmp_path / "clone", cwd=tmp_path)
    clone = Workspace.at(tmp_path / "clone")
    with pytest.raises(BadInput, match="in no DVC cache or remote"):
        Catalog(clone).sync()
    assert data_hash(clone) == data_hash(workspace)

    push(workspace)
    Catalog(clone).sync()
    assert (len(questions(clone)), data_hash(clone)) == (2, data_hash(workspace))


def test_unknown_datasets_tasks_and_broken_rows_are_named(workspace):
    with pytest.raises(BadInput, match=r"data\.datasets: there is no legalbench"):
        load_problems(workspace.data, ["legalbench"], [])
    with pytest.raises(BadInput, match=r"data\.tasks: there is no hearsay"):
        load_problems(workspace.data, [], ["hearsay"])
    (workspace.data / "mine.jsonl").write_text('{"id": "1", "task": "t"}\n')
    with pytest.raises(BadInput, match=r"mine\.jsonl, row 1: rule schema: instructions"):
        load_problems(workspace.data, [], [])
    row = '{"id": "1", "task": "t", "instructions": "Is it?"}\n'
    (workspace.data / "mine.jsonl").write_text(row, encoding="utf-8-sig")
    assert [problem.id for problem in load_problems(workspace.data, ["mine"], [])] == ["1"]
    for field, message in (('"task": "u"', 'duplicate key "task"'), ('"label": 7', r"label: .* put it in quotes")):
        (workspace.data / "mine.jsonl").write_text(row.replace("}", f", {field}}}"))
        with pytest.raises(BadInput, match=f"row 1.*{message}"):
            load_problems(workspace.data, [], [])


def test_a_source_that_has_moved_is_named_until_its_path_is_corrected(workspace, tmp_path):
    (table := tmp_path / "leases.csv").write_text("question,answer\nIs rent due?,Yes\nIs it void?,No\n")
    Catalog(workspace).add("leases", "table", table, [])
    table.rename(tmp_path / "leases 2.csv").write_text("question,answer\nIs rent late?,Yes\nIs it void?,No\n")
    Outputs(workspace).update_note(status="unchanged")

    def reports():
        checks = json.loads(invoke("doctor", "--json").stdout)["checks"]
        return endings.of_pipeline(workspace).report, next(c["detail"] for c in checks if c["name"] == "sources")

    assert ["leases" in report for report in reports()] == [True, True]
    assert "leases" not in endings.of_pipeline(workspace).message
    listed = (sources := workspace.root / "sources.yaml").read_text()
    sources.write_text(listed.replace("path:", "paht:"))
    assert endings.of_pipeline(workspace).name == "Unchanged"
    sources.write_text(listed.replace("leases.csv", "leases 2.csv"))
    Catalog(workspace).sync()
    assert "Is rent late?" in (workspace.data / "leases.jsonl").read_text()
    assert ["leases" in report for report in reports()] == [False, False]
