"""The real flow, with Prefect, DVC, MLflow and the small model. The tests build on each other's runs."""

import csv
import json
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from pipeline_support import children, mlflow
from support import commit, invoke, program, run_flow

from recuse.data.starter import starter_problems
from recuse.files import read_records
from recuse.records import Problem, Response
from recuse.versioning import data_hash
from recuse.workspace import Workspace

SOUND = """
data: {datasets: [insurance], max_heldout_rows: 24, heldout_share: 0.4}
prompt: {max_new_tokens: 12}
train: {steps: 30, warmup_steps: 4, learning_rate: 1.5e-4}
monitor: {curve_checkpoints: 0}
contestants: {SmolLM2-360M-Instruct: null}
"""
# Every Python that the run starts loads this.
WATCH = """
import sys

def note(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        with open({log!r}, "a") as log:
            print(event, arguments[0] if event == "socket.getaddrinfo" else arguments[1][0], file=log)

sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    root = folder / "a workspace"
    program("recuse", "init", root, cwd=folder)
    (root / "configs/sound.yaml").write_text(SOUND)
    with (folder / "insurance.csv").open("w", newline="") as file:
        rows = [
            (p.documents[0].text, "Is it about insurance?", p.label)
            for p in starter_problems()
            if p.task == "insurance"
        ]
        csv.writer(file).writerows([("clause", "question", "answer"), *dict.fromkeys(rows)])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        assert invoke("data", "add", "table", folder / "insurance.csv").exit_code == 0
    program("dvc", "remote", "add", "--default", "team", folder / "remote", cwd=root)
    commit(root)
    return root


@pytest.fixture(scope="module")
def published(root):
    head, watch = program("git", "rev-parse", "HEAD", cwd=root).stdout.strip(), root.parent / "watch"
    watch.mkdir()
    (watch / "sitecustomize.py").write_text(WATCH.format(log=str(watch / "hosts")))
    # As a user's shell: without what the tests set, and without what tells libraries that they are under test.
    quiet = ("TELEMETRY", "ANALYTICS", "DO_NOT_TRACK", "MLFLOW_", "PYTEST_")
    env = {name: value for name, value in os.environ.items() if name != "CI" and not any(q in name for q in quiet)}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(watch), env.get("PYTHONPATH")]))
    done = program("recuse", "run", "sound", "--json", cwd=root, env=env)
    commit(root)
    return json.loads(done.stdout) | {"log": done.stderr, "commit": head, "hosts": (watch / "hosts").read_text()}


def stages_run(done):
    return [line.split("'")[1] for line in done.stdout.splitlines() if line.startswith("Running stage")]


def test_a_sound_reward_learns_and_publishes(root, published):
    assert (published["status"], published["halt"]) == ("published", None)
    assert published["after"]["balanced_accuracy"] > 0.7 > published["before"]["balanced_accuracy"]
    assert published["leaderboard"]["gain_on_base"]["low"] > 0
    assert re.search(r"heldout: 24 of \d+ rows; \d+ left out by the profile's cap", published["log"])
    edition = root / "state/published/sound/latest"
    assert json.loads((edition / "leaderboard.json").read_text()) == published["leaderboard"]
    assert (edition / "index.html").is_file()
    assert (edition / "adapter/adapter_model.safetensors").is_file()


def test_the_run_looks_up_no_host_but_the_model_hub(published):
    proxies = {urlsplit(value).hostname for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    hub = urlsplit(os.environ.get("HF_ENDPOINT", "https://huggingface.co")).hostname
    names = set(re.findall(r"getaddrinfo (\S+)", published["hosts"])) - {"127.0.0.1", *proxies}
    assert "socket.connect 127.0.0.1" in published["hosts"]
    assert {name for name in names if not name.endswith((hub, ".hf.co"))} == set()


def test_mlflow_has_the_settings_the_versions_and_every_step(root, published):
    client, stages = mlflow(root), children(root, published["run_id"])
    parent = client.get_run(published["run_id"])
    assert {run.info.status for run in [parent, *stages.values()]} == {"FINISHED"}
    assert len(stages) == 8
    assert parent.data.params["train.steps"] == "30"
    assert parent.data.tags["mlflow.source.git.commit"] == published["commit"]
    assert parent.data.tags["recuse.data_hash"] == data_hash(Workspace.at(root))
    assert parent.data.tags["recuse.reward"] == "correctness 1, no_answer_charge 1.5"
    assert parent.data.metrics["after.accuracy"] == published["after"]["accuracy"]
    for name in ("format_rate", "truncation_rate", "regret_gap", "gdm"):
        steps = [metric.step for metric in client.get_metric_history(stages["train"].info.run_id, name)]
        assert steps == list(range(1, 31)) or (name == "gdm" and len(steps) > 20)  # undefined once all are right
        assert [metric.step for metric in client.get_metric_history(parent.info.run_id, f"train.{name}")] == steps


def test_mlflow_has_the_datasets_the_plots_and_samples_without_documents(root, published):
    client, run = mlflow(root), published["run_id"]
    datasets = {given.dataset.name: given.dataset for given in client.get_run(run).inputs.dataset_inputs}
    assert (datasets.keys(), json.loads(datasets["heldout"].profile)) == ({"train", "heldout"}, {"num_rows": 24})
    files = {file.path for folder in (None, "plots", "samples") for file in client.list_artifacts(run, folder)}
    assert {"index.html", "report.html", "settings.yaml", "plots/training.png", "samples/best_paid.json"} <= files
    samples = client.load_table(client.get_run(run).info.experiment_id, "samples/heldout.json", [run])
    assert (list(samples), len(samples)) == (["id", "task", "label", "before", "after"], 24)


def test_the_champion_loads_from_the_registry_and_answers_as_it_was_scored(root, published, monkeypatch):
    from mlflow import pyfunc

    assert published["promotion"]["is_champion"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{root}/state/mlflow.db")
    model = pyfunc.load_model("models:/recuse-sound@champion")
    rows = read_records(root / "artifacts/prepare/heldout.jsonl", Problem)
    answers = model.predict([{"question": row.instructions, "document": row.documents[0].text} for row in rows])
    scored = read_records(root / "artifacts/diagnose/responses.jsonl", Response)
    assert list(answers.completion) == [response.text for response in scored]
    assert (answers.answer == [row.label for row in rows]).mean() == published["after"]["accuracy"]
    lettered = model.predict([{"question": "Which is a tort? A: rent. B: trespass.", "choices": ["A", "B"]}])
    assert lettered.answer[0] in ("A", "B", None)


def test_a_second_clone_pulls_the_results_and_rebuilds_nothing(root, published, tmp_path):
    program("git", "clone", root, second := tmp_path / "clone", cwd=root)
    program("dvc", "pull", cwd=second)
    assert stages_run(program("dvc", "repro", cwd=second)) == ["configure", "gate", "publish"]
    assert (
        json.loads((second / "state/published/sound/latest/leaderboard.json").read_text()) == published["leaderboard"]
    )


def test_an_experiment_shows_in_dvcs_diffs_and_plots_and_does_not_retrain(root, published):
    done = program("dvc", "exp", "run", "-S", "+overrides.rating.prior_games=2", "gate", cwd=root)
    assert "evaluate" in stages_run(done)
    assert "train" not in stages_run(done)
    changed = json.loads(program("dvc", "params", "diff", "--json", cwd=root).stdout)
    assert changed["settings.yaml"]["rating.prior_games"] == {"old": 1, "new": 2, "diff": 1}
    metrics = json.loads(program("dvc", "metrics", "diff", "--json", published["commit"], cwd=root).stdout)
    assert metrics["artifacts/diagnose/metrics.json"]["after.accuracy"]["new"] == published["after"]["accuracy"]
    program("dvc", "plots", "show", cwd=root)
    assert "true_reward" in (root / "dvc_plots/index.html").read_text()


def test_going_back_restores_from_the_cache_and_a_failed_push_is_reported_beside_the_outcome(root, published):
    (root.parent / "not a folder").touch()
    program("dvc", "remote", "modify", "team", "url", root.parent / "not a folder", cwd=root)
    result, _ = run_flow(root, "sound", status=1)
    assert (result["status"], result["leaderboard"]) == ("unchanged", published["leaderboard"])
    assert "DVC could not push" in result["error"]
    assert children(root, result["run_id"]).keys() == {"configure", "gate", "publish"}


def test_bad_data_stops_the_run_before_a_model_loads(root, published, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    table = tmp_path / "leases.csv"
    table.write_text("question,answer\nIs one so?,Yes\nIs two so?,No\n")
    assert invoke("data", "add", "table", table).exit_code == 0
    table.write_text("question,answer\nIs one so?,Yes\nIs two so?,Perhaps\n")
    shutil.rmtree(root / "artifacts")
    result, _ = run_flow(root, "--set", "model.name=Qwen/no-such-model", status=2)
    assert "leases.csv, row 3 (data/leases.jsonl, row 2): rule label" in result["error"]
    assert (root / "artifacts/prepare/data_docs/index.html").is_file()
    assert not (root / "artifacts/evaluate").exists()
    assert (root / "state/published/sound/latest/index.html").is_file()
