"""Two datasets go through the real stages. One has a marker in every row, and is purged."""

import csv
import json
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest
import yaml
from fake_providers import FakeProvider
from hypothesis import given
from hypothesis import strategies as st
from pipeline_support import CLAUSES, LABELS, QUESTION, STUDIED, mlflow, quick_workspace, run_stages, write_profile
from review_support import matchup, review_all, site_at, stock, verdict_on
from scripted_judge import except_at, scores
from support import commit, invoke, problem, program

from recuse.data.catalog import Catalog
from recuse.files import write_records, write_text
from recuse.judging.tuning import Example, Tuning
from recuse.purge.subject import Contents, Subject
from recuse.records import Document, Response
from recuse.review.intake import take_in
from recuse.stages import train
from recuse.store.halts import Halts
from recuse.store.reviews import read_reviews
from recuse.tracking import Tracker

MARKER = "Zygomatic"
SECRET = f"{MARKER} Holdings has admitted the breach in private."


def holding(root, text=MARKER):
    """Every byte under the workspace, with no use of what purge knows."""
    return {str(p.relative_to(root)) for p in root.rglob("*") if p.is_file() and text.encode() in p.read_bytes()}


def quoting(call):
    return scores(call, "a_clearly", reasons=f"The clause says: {call.section('document')}")


@pytest.fixture(scope="module")
def purged(tmp_path_factory, tiny_model, no_worker):
    """The dataset is called `train`, as is a file among the outputs of the other."""
    folder = tmp_path_factory.mktemp("purge")
    workspace = quick_workspace(folder, tiny_model)
    root, state = workspace.root, workspace.state

    def add(wording):
        with (folder / "train.csv").open("w", newline="") as file:
            rows = [(f"{wording} {text}", QUESTION, LABELS[topic]) for text, topic in CLAUSES]
            csv.writer(file).writerows([("clause", "question", "answer"), *rows])
        Catalog(workspace).add("train", "table", folder / "train.csv", [])

    with FakeProvider(except_at("scoring", quoting)) as server, pytest.MonkeyPatch.context() as patch, chdir(root):
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        judged = {
            "judges": {"embedded": None, "grm": server.settings()},
            "judging": {"max_claims": 0, "close_margin": 0},
        }
        small = {"data": {"datasets": ["leases"], "max_heldout_rows": 12}, "train": {"steps": 2}}
        loose = {"monitor": {"min_gdm": -1, "min_format_rate": 0, "max_truncation_rate": 1, "max_same_answer": 1}}
        write_profile(workspace, "small", judged, small, loose)
        write_profile(workspace, "gamed", judged, small, STUDIED)
        with (root / ".dvc/config").open("a") as config:
            config.write(f"['remote \"team\"']\n    url = {folder / 'remote'}\n")
        clean = run_stages(workspace, "small")
        commit(root)
        add(f"An earlier {MARKER} draft, of which only the cache knows.")
        add(SECRET)
        secret = run_stages(workspace, "small", "data.datasets=[train]")
        commit(root)
        program("git", "update-ref", "refs/exps/ab/cdef/secret-run", "HEAD", cwd=root)
        program("git", "update-ref", "refs/exps/ab/cdef/clean-run", "HEAD~", cwd=root)
        halted = run_stages(workspace, "gamed", "data.datasets=[train]")
        assert [note.status for note in (clean, secret, halted)] == ["published", "published", "halted"]
        _leave_traces_of_use(workspace)

        before, calls = holding(root), len(server.calls)
        assert invoke("purge", "train", "--dry-run").exit_code == 0
        assert invoke("purge", "train").exit_code == 2
        assert holding(root) == before
        with closing(sqlite3.connect(state / "prefect/prefect.db")) as open_elsewhere:
            open_elsewhere.execute("SELECT * FROM log").fetchall()
            done = invoke("purge", "train", "--yes", "--json")
            after = holding(root)
        assert done.exit_code == 0, done.output
        latest = (state / "published/small/latest").resolve()
        patch.setattr(train, "run_job", None)
        again = run_stages(workspace, "small")
        yield locals() | {"result": json.loads(done.stdout), "new_calls": len(server.calls) - calls}


def _leave_traces_of_use(workspace):
    """What reviews, tuning, `recuse judge`, a study, a killed run and the servers add to what the stages wrote."""
    root, state, site = workspace.root, workspace.state, site_at(workspace.root)
    documents = [Document(name="by hand", text=f"{SECRET} {CLAUSES[0][0]}")]
    stock(site, matchup(1, documents=documents))
    take_in(site)
    review_all(
        site, "One", lambda given: {"outcome": "b", "reasons": "Plain." if "leases/" in given.problem_id else SECRET}
    )
    example = Example(task=QUESTION, a=SECRET, b="No.", outcome="a")
    Tuning(guidance={"accuracy": SECRET}, examples=[example]).write(state / "tuning/grm-draft.yaml")
    lines = [
        verdict_on(matchup(id=name), reasons=why) for name, why in (("train/t/1", SECRET), ("leases/t/1", "Plain."))
    ]
    write_records(state / "judged/verdicts.jsonl", lines)
    write_text(state / "checkpoints/killed/problems.jsonl", (root / "artifacts/prepare/train.jsonl").read_text())
    shutil.copytree(workspace.artifacts, root / ".dvc/tmp/exps/standalone/tmp1/artifacts")
    shutil.copytree(workspace.artifacts, state / "studies/grid/cell")
    for name in ("grid", "other"):
        write_text(state / f"studies/{name}/index.html", "What its cells scored.")
    tracker = Tracker(workspace)
    with tracker.start("study grid") as study, tracker.start("cell", study.id) as cell:
        study.attach(state / "studies/grid/index.html")
        cell.tag({"recuse.study": "grid", "recuse.datasets": "train"})
    write_text(state / "logs/prefect.log", SECRET)
    _prefect_store(state / "prefect/prefect.db")


def _prefect_store(path):
    """Prefect's own tables, in write-ahead mode as it keeps them."""
    from prefect.server.database.orm_models import Base, Log
    from prefect.types._datetime import now
    from sqlalchemy import create_engine
    from sqlalchemy.schema import CreateTable

    path.parent.mkdir(exist_ok=True)
    engine = create_engine(f"sqlite:///{path}")
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        for table in Base.metadata.tables.values():
            connection.execute(CreateTable(table))
        lines = (40, SECRET), (20, f'Finished in state Failed("{SECRET}")'), (20, "train: done")
        rows = [{"name": "recuse", "level": level, "message": text} for level, text in lines]
        connection.execute(Log.__table__.insert().values(timestamp=now()), rows)
    engine.dispose()


def test_the_marker_was_in_every_store_and_is_in_none(purged):
    stores = ["data/", ".dvc/cache/", ".dvc/tmp/", "artifacts/", "state/recuse.db", "state/mlflow.db"]
    stores += [f"state/{name}/" for name in ("mlflow-artifacts", "published", "checkpoints", "prefect", "tuning")]
    stores += ["state/studies/", "state/judged/", "state/logs/"]
    assert [store for store in stores if not any(path.startswith(store) for path in purged["before"])] == []
    assert purged["after"] == holding(purged["root"]) == set()
    assert purged["result"]["left"] == []


def test_its_adapters_runs_and_experiments_go_and_its_halt_stays(purged):
    root, client = purged["root"], mlflow(purged["root"])
    adapter = (purged["clean"].published / "adapter/adapter_model.safetensors").read_bytes()
    training = client.get_run(purged["clean"].run_id).data.tags["recuse.training_run"]
    assert [version.tags["recuse.training_run"] for version in client.search_model_versions()] == [training]
    parents = client.search_runs([client.get_experiment_by_name("recuse").experiment_id], "tags.recuse.profile != ''")
    assert {run.info.run_id for run in parents} == {purged["clean"].run_id, purged["again"].run_id}
    assert {path.read_bytes() for path in (root / "state/published").rglob("*.safetensors")} == {adapter}
    assert list((root / "state/halted").iterdir()) == []
    assert holding(root, "What its cells scored.") == {"state/studies/other/index.html"}
    records = [
        json.loads(p.read_bytes()) for p in root.glob(".dvc/cache/files/md5/*/*") if b'"observed"' in p.read_bytes()
    ]
    assert [record["id"] for record in records] == [training]
    assert program("git", "for-each-ref", "--format=%(refname)", "refs/exps", cwd=root).stdout.endswith("clean-run\n")
    (halt,) = Halts(site_at(root).database).standing()
    assert (halt.training_id, halt.checkpoint) == (purged["halted"].halt.training_id, None)


def test_the_other_dataset_s_work_is_whole(purged):
    root = purged["root"]
    assert (purged["again"].status, purged["new_calls"]) == ("unchanged", 0)
    assert purged["latest"] == purged["clean"].published
    reviews = read_reviews(site_at(root).database)
    assert {(review.verdict.problem_id[:7], review.answers.reasons) for review in reviews} == {("leases/", "Plain.")}
    assert len((root / "state/judged/verdicts.jsonl").read_text().splitlines()) == 1
    assert {"state/recuse.db", "state/mlflow.db"} <= holding(root, "the tenant pays for")
    assert holding(root / "state/prefect", "train: done")
    assert list(yaml.safe_load((root / "sources.yaml").read_bytes())) == ["leases"]


def test_it_names_the_remote_and_the_source_and_lists_the_files_to_delete(purged):
    copies = "\n".join(purged["result"]["unreachable"])
    assert f"the DVC remote team at {purged['folder'] / 'remote'}: state/purged/train.txt" in copies
    assert f"its source, {purged['folder'] / 'train.csv'}" in copies
    cached = {path.removeprefix(".dvc/cache/") for path in purged["before"] if path.startswith(".dvc/cache/")}
    assert cached < set((purged["state"] / "purged/train.txt").read_text().splitlines())


def test_it_asks_and_reports_what_it_left_in_the_user_s_own_files(workspace, tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from recuse.cli.main import app

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://team:s3cret-word@127.0.0.1:1")
    write_records(workspace.data / "own.jsonl", [problem(1, SECRET)])
    Catalog(workspace).sync()
    write_records(workspace.state / "judged/responses.jsonl", [Response(problem_id="p1", model="m", text=MARKER)])
    Path("notes.md").write_text(f"To raise with the client: {SECRET}")
    assert invoke("data", "remove", "own").exit_code == 0
    assert CliRunner().invoke(app, ["purge", "own"], input="yes\n").exit_code == 2
    assert len(holding(workspace.root)) == 3
    done = CliRunner().invoke(app, ["purge", "own"], input="own\n")
    assert (done.exit_code, holding(workspace.root)) == (1, {"notes.md"})
    assert done.stdout.endswith(f"as they are:\n  {workspace.root / 'notes.md'}\n")
    assert "traces at http://***@127.0.0.1:1 (MLFLOW_TRACKING_URI)" in done.stderr
    again = invoke("purge", "own", "--yes")
    assert (again.exit_code, "notes.md" in again.stdout, "not checked" in again.stdout) == (1, True, True)
    Path("notes.md").unlink()
    assert invoke("purge", "own", "--yes").exit_code == 0
    for name in ("starter", "nothing", "../state", "*"):
        assert invoke("purge", name, "--yes").exit_code == 2


@given(st.text("aé_.-", min_size=1, max_size=5), st.text(max_size=20), st.booleans())
def test_a_record_is_known_by_its_id_and_not_by_a_like_name_or_a_quotation(name, rest, escaped):
    subject = Subject(name, Contents(), Contents())

    def holds(value):
        return subject.is_in(json.dumps(value, ensure_ascii=escaped).encode())

    assert holds({"problem_id": f"{name}/{rest}"})
    assert not holds({"id": f"{name}x/{rest}", "model": f"{name}/{rest}", "text": json.dumps({"id": f"{name}/1"})})
