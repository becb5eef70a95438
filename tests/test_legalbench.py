import pytest

from recuse.data.legalbench import read_folder, read_hub
from recuse.data.validation import validate
from recuse.errors import BadInput

PROMPT = "Hearsay is a rule.\n\nQ: An example. Is there hearsay?\nA: Yes\n\nQ: {{text}} Is there hearsay?\nA:"
HEADER = "index\tanswer\ttext\tslice\n"


def write_task(folder, name, rows):
    (folder / name).mkdir(parents=True)
    (folder / name / "base_prompt.txt").write_text(PROMPT)
    (folder / name / "train.tsv").write_text(HEADER + "0\tYes\tAn example.\tleak\n")
    (folder / name / "test.tsv").write_text(HEADER + rows)


def test_a_prompt_has_the_rule_and_the_facts_but_no_examples_or_leaking_columns(tmp_path):
    write_task(tmp_path, "hearsay", '0\tNo\t"Two\nlines with {{slice}}."\tleak\n')
    _, problem = read_folder(tmp_path, "lb")
    assert problem.instructions == "Hearsay is a rule.\nIs there hearsay?"
    assert [(d.name, d.text) for d in problem.documents] == [("Facts", "Two\nlines with {{slice}}.")]
    assert (problem.label, problem.origin) == ("No", "hearsay/test.tsv, row 2")


def test_repeats_and_contradictions_are_left_out_and_reported(tmp_path, caplog):
    write_task(tmp_path, "hearsay", "0\tNo\tAn example.\t\n1\tNo\tTwice.\t\n2\tNo\ttwice.\t\n")
    assert [p.documents[0].text for p in read_folder(tmp_path, "lb")] == ["Twice."]
    assert "1 rows that repeat" in caplog.text
    assert "2 rows whose question appears with both labels" in caplog.text


def test_a_task_that_is_not_yes_or_no_is_left_out(tmp_path):
    write_task(tmp_path, "abercrombie", "0\tgeneric\tSalt.\t\n1\tfanciful\tKodak.\t\n")
    write_task(tmp_path, "hearsay", "0\tNo\tFacts.\t\n")
    assert {problem.task for problem in read_folder(tmp_path, "lb")} == {"hearsay"}
    with pytest.raises(BadInput, match="no task proa"):
        read_folder(tmp_path, "lb", ["proa"])


def test_the_hub_loader_reads_a_dataset_repository(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    write_task(tmp_path / "repository/data", "hearsay", "0\tNo\tFacts.\tleak\n")
    (tmp_path / "repository/README.md").write_text(
        "---\nconfigs:\n- config_name: hearsay\n  data_files:\n"
        "  - {split: train, path: data/hearsay/train.tsv}\n  - {split: test, path: data/hearsay/test.tsv}\n---\n"
    )
    problems = read_hub("lb", ["hearsay"], str(tmp_path / "repository"))
    assert [(p.documents[0].text, p.label) for p in problems] == [("An example.", "Yes"), ("Facts.", "No")]
    assert problems[0].instructions.endswith("Is this evidence hearsay?")
    with pytest.raises(BadInput, match="has none for abercrombie"):
        read_hub("lb", ["abercrombie"])


@pytest.mark.parametrize(("folder", "tasks", "rows"), [("legalbench", 16, 8457), ("legalbench-more", 4, 610)])
def test_the_real_tasks_are_read_and_valid(shared, folder, tasks, rows):
    problems = read_folder(shared / folder, "lb")
    validate(problems, folder)
    assert len({problem.task for problem in problems}) == tasks
    assert 0.97 * rows < len(problems) <= rows
    for instructions in {problem.instructions for problem in problems}:
        assert "{{" not in instructions
        assert not instructions.endswith(("Label:", "A:", "Answer:", "Supportive?"))


def test_the_hubs_questions_fit_the_real_columns(shared, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "repository").mkdir()
    configs = ""
    for task in (shared / "legalbench").iterdir():
        (tmp_path / "repository" / f"{task.name}.tsv").write_bytes((task / "test.tsv").read_bytes())
        configs += f"- config_name: {task.name}\n  data_files:\n  - {{split: test, path: {task.name}.tsv}}\n"
    (tmp_path / "repository/README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    problems = read_hub("lb", repository=str(tmp_path / "repository"))
    assert len({problem.task for problem in problems}) == 16
    assert len(problems) > 0.97 * 8355
