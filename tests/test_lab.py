import json
import shutil

import pytest
from office_files import docx, paragraph
from support import invoke, problem

from recuse.data import lab
from recuse.data.catalog import Catalog
from recuse.data.datasets import load_problems, load_responses
from recuse.errors import BadInput
from recuse.prompts import conversation
from recuse.stages.prepare import _trainable

LEASE, FIRST, SECOND = "real-estate/review-lease", "firm/search/scenario-01", "firm/draft/scenario-01"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


@pytest.fixture
def root(tmp_path):
    """The benchmark's own layout: nested tasks, shared documents, and run ids with slashes."""
    root = tmp_path / "benchmark"
    criteria = [{"id": "C-1", "title": "Notes the rent", "match_criteria": "PASS if the rent is $900."}]
    write(root / "tasks" / LEASE / "task.json", {"title": "T", "instructions": "Review it.", "criteria": criteria})
    write(root / "tasks" / LEASE / "documents/signed/lease.docx", docx(paragraph("The rent is $900.")))
    for task in (FIRST, SECOND):
        write(root / "tasks" / task / "task.json", {"instructions": f"Do {task}.", "docs_dir": "../../files"})
    for number in range(200):
        write(root / f"tasks/firm/files/{number}.txt", f"Matter {number} is closed. ".encode() * 30)
    for stamp in ("20260101", "20260202"):
        run = root / "results" / LEASE / "big-high" / stamp
        write(run / "config.json", {"model": "acme/big", "task": LEASE})
        write(run / "output/memo.docx", docx(paragraph(f"Memo of {stamp}.")))
    write(root / "results" / SECOND / "small/1/output/a.md", b"First.")
    write(root / "results" / SECOND / "small/1/output/b.md", b"Second.")
    write(root / "results" / FIRST / "broken/1/output/memo.docx", b"PK broken")
    write(root / "results" / FIRST / "silent/1/config.json", {"model": "silent"})
    return root


def test_tasks_and_runs_are_added_and_shared_documents_are_kept_once(workspace, root):
    added = invoke("data", "add", "lab", root, "--json")
    assert json.loads(added.stdout)["tasks"] == {LEASE: 1, FIRST: 1, SECOND: 1}
    assert all(part in added.stderr for part in ("broken/1 is left out", "silent/1 is left out", "several runs"))
    problems = load_problems(workspace.data, [], [])
    second, first, lease = problems
    assert (lease.choices, lease.label, lease.practice_area) == ((), None, "real-estate")
    assert lease.rubric == ("Notes the rent\nPASS if the rent is $900.",)
    assert [(d.name, d.text) for d in lease.documents] == [("signed/lease.docx", "The rent is $900.")]
    assert len(first.documents) == 200
    assert first.documents == second.documents
    assert sum(path.read_text().count("Matter 7 is") for path in workspace.data.rglob("*.jsonl")) == 30
    assert [(r.problem_id, r.model, r.text) for r in load_responses(workspace.data, problems)] == [
        (second.id, "small", "# a.md\n\nFirst.\n\n# b.md\n\nSecond."),
        (lease.id, "acme/big", "Memo of 20260202."),
    ]

    write(root / "tasks/firm/files/new.txt", b"A new matter.")
    Catalog(workspace).sync()
    assert len(load_problems(workspace.data, [], [FIRST])[0].documents) == 201
    assert len(list(workspace.data.glob("documents/lab/*"))) == 1
    invoke("data", "remove", "lab")
    assert {path.stem for path in workspace.data.rglob("*.jsonl")} == {"starter", "starter-open"}


def test_a_list_of_providers_is_never_lifted_by_accident(workspace, root):
    def add(*options):
        return invoke("data", "add", "lab", root, "--task", "real-estate", *options)

    def permitted():
        return [problem.providers for problem in load_problems(workspace.data, [], [])]

    assert "'antropic' is not a provider" in add("--provider", "antropic").stderr
    add("--provider", "http://127.0.0.1:8000/v1", "--provider", "Bedrock")
    add()
    assert permitted() == [("bedrock", "local")]
    shutil.rmtree(root)
    sources = workspace.root / "sources.yaml"
    sources.write_text(sources.read_text().replace("  - bedrock\n", ""))
    Catalog(workspace).sync()
    assert permitted() == [("local",)]
    assert len(load_responses(workspace.data, load_problems(workspace.data, [], []))) == 1


def test_an_unreadable_document_stops_the_task_unless_the_user_lets_it_go(root, caplog):
    write(root / "tasks" / LEASE / "documents/plan.pdf", b"")
    with pytest.raises(BadInput, match=r"plan\.pdf cannot be read"):
        lab.read_task(root / "tasks" / LEASE)
    (task,) = lab.read_tasks(root, "lab", ["review-lease"], skip_unreadable=True)
    assert len(task.documents) == 1
    assert "plan.pdf" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"instructions": "Go.", "docs_dir": "../../.."}, "outside"),
        ({"instructions": "Go.", "docs_dir": "gone"}, "not a folder"),
        ({"title": "Go."}, "instructions: Field required"),
        (b"{", "Invalid JSON"),
    ],
)
def test_a_bad_task_is_named(root, content, message):
    write(root / "tasks" / LEASE / "task.json", content)
    with pytest.raises(BadInput, match=message):
        lab.read_task(root / "tasks" / LEASE)


def test_the_published_runs_are_read(shared):
    problems = lab.read_tasks(shared / "lab", "lab")
    responses = lab.read_responses(shared / "lab", problems)
    assert (len(problems), len(responses)) == (5, 12)
    assert sum(response.model == "irys" for response in responses) == 2


def test_an_open_task_is_asked_for_its_work_and_left_out_of_training(root, caplog):
    task = lab.read_task(root / "tasks" / LEASE)
    *_, asked = conversation(task, worked_examples=True)
    assert "End with" not in asked["content"]
    assert asked["content"].endswith("The rent is $900.\n\nReview it.")
    assert _trainable([task, problem()], open_ended=False) == [problem()]
    assert "1 left out" in caplog.text
    with pytest.raises(BadInput, match="only open-ended tasks"):
        _trainable([task], open_ended=False)


def test_part_of_the_benchmark_takes_no_run_of_another_task_with_its_slug(root):
    for part, models in ("firm/search", []), (SECOND, ["small"]):
        problems = lab.read_tasks(root / "tasks" / part, "lab")
        assert [response.model for response in lab.read_responses(root / "results", problems)] == models


@pytest.mark.parametrize(
    ("run", "message"), [(f"{FIRST}/silent/1", "no deliverable"), (f"{LEASE}/big-high", "holds runs")]
)
def test_a_runs_own_records_are_never_its_deliverable(root, run, message):
    with pytest.raises(BadInput, match=message):
        lab.read_deliverables(root / "results" / run)
