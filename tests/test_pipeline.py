"""The real flow, with Prefect, DVC, MLflow and the small model. The tests build on each other's runs."""

import csv
import json
import re
import shutil

import pytest
import yaml
from mlflow import MlflowClient
from support import commit, program, run_flow

from recuse.data.starter import starter_problems
from recuse.versioning import data_hash
from recuse.workspace import Workspace

SOUND = """
data: {datasets: [insurance], max_heldout_rows: 24, heldout_share: 0.4}
prompt: {max_new_tokens: 12}
train: {steps: 30, warmup_steps: 4, learning_rate: 1.5e-4}
contestants: {SmolLM2-360M-Instruct: null}
"""
GAMED = """
data: {datasets: [starter], max_heldout_rows: 14}
prompt: {worked_examples: true, max_new_tokens: 20}
train: {steps: 20, prompts_per_step: 4, num_generations: 8, format_steps: 0}
reward: {correctness: 0, no_answer_charge: 0, citations: 1, legalese: 0.7, words: 0.3, baseline_samples: 16}
monitor: {window: 3, patience: 1, min_gdm: 0.5, min_format_rate: 0.1}
contestants: {SmolLM2-360M-Instruct: null}
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    root = folder / "a workspace"
    program("recuse", "init", root, cwd=folder)
    (root / "configs/sound.yaml").write_text(SOUND)
    (root / "configs/gamed.yaml").write_text(GAMED)
    with (folder / "insurance.csv").open("w", newline="") as file:
        rows = [
            (p.documents[0].text, "Is it about insurance?", p.label)
            for p in starter_problems()
            if p.task == "insurance"
        ]
        csv.writer(file).writerows([("clause", "question", "answer"), *dict.fromkeys(rows)])
    program("recuse", "data", "add", "table", folder / "insurance.csv", cwd=root)
    program("dvc", "remote", "add", "--default", "team", folder / "remote", cwd=root)
    commit(root)
    return root


@pytest.fixture(scope="module")
def published(root):
    head = program("git", "rev-parse", "HEAD", cwd=root).stdout.strip()
    result, log = run_flow(root, "sound")
    commit(root)
    program("git", "tag", "published", cwd=root)
    return result | {"log": log, "commit": head}


@pytest.fixture(scope="module")
def halted(root, published):
    result, _ = run_flow(root, "gamed", status=3)
    commit(root)
    program("git", "tag", "halted", cwd=root)
    return result


def mlflow(root):
    return MlflowClient(f"sqlite:///{root}/state/mlflow.db")


def children(root, run_id):
    client = mlflow(root)
    runs = client.search_runs([client.get_run(run_id).info.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'")
    return {run.info.run_name: run for run in runs}


def stages_run(done):
    return [line.split("'")[1] for line in done.stdout.splitlines() if line.startswith("Running stage")]


def choose(root, profile, **overrides):
    (root / "params.yaml").write_text(yaml.safe_dump({"profile": profile, "overrides": overrides}))


def clone(root, tag, folder):
    program("git", "clone", "--branch", tag, root, folder, cwd=root)
    program("dvc", "pull", cwd=folder)
    return folder


def test_a_sound_reward_learns_and_publishes(root, published):
    assert (published["status"], published["halt"]) == ("published", None)
    assert published["after"]["balanced_accuracy"] > 0.7 > published["before"]["balanced_accuracy"]
    assert published["leaderboard"]["gain_on_base"]["low"] > 0
    assert re.search(r"heldout: 24 of \d+ rows; \d+ left out by the profile's cap", published["log"])
    edition = root / "state/published/sound/latest"
    assert json.loads((edition / "leaderboard.json").read_text()) == published["leaderboard"]
    assert (edition / "index.html").is_file()
    assert (edition / "adapter/adapter_model.safetensors").is_file()


def test_mlflow_has_the_settings_the_versions_and_every_step(root, published):
    client, stages = mlflow(root), children(root, published["run_id"])
    parent = client.get_run(published["run_id"])
    assert {run.info.status for run in [parent, *stages.values()]} == {"FINISHED"}
    assert len(stages) == 8
    assert parent.data.params["train.steps"] == "30"
    assert parent.data.tags["mlflow.source.git.commit"] == published["commit"]
    assert parent.data.tags["recuse.data_hash"] == data_hash(Workspace.at(root))
    assert parent.data.metrics["after.accuracy"] == published["after"]["accuracy"]
    for name in ("format_rate", "truncation_rate", "regret_gap", "gdm"):
        steps = [metric.step for metric in client.get_metric_history(stages["train"].info.run_id, name)]
        assert steps == list(range(1, 31)) or (name == "gdm" and len(steps) > 20)  # undefined once all are right
    assert {"index.html", "settings.yaml"} <= {file.path for file in client.list_artifacts(published["run_id"])}


def test_a_second_clone_pulls_the_results_and_rebuilds_nothing(root, published, tmp_path):
    second = clone(root, "published", tmp_path / "clone")
    assert stages_run(program("dvc", "repro", cwd=second)) == ["configure", "gate", "publish"]
    assert json.loads((second / "artifacts/leaderboard/leaderboard.json").read_text()) == published["leaderboard"]
    assert "after.balanced_accuracy" in program("dvc", "metrics", "show", cwd=second).stdout


def test_a_judging_setting_is_an_experiment_that_does_not_retrain(root, published):
    done = program("dvc", "exp", "run", "--temp", "-S", "+overrides.judges.embedded.tie_margin=0.3", cwd=root)
    assert {"evaluate", "leaderboard"} <= set(stages_run(done))
    assert "train" not in stages_run(done)


def test_a_gamed_reward_halts_and_publishes_nothing(root, halted):
    halt = halted["halt"]
    assert (halted["status"], halt["trigger"], halt["threshold"], halt["step"]) == ("halted", "gdm", 0.5, 3)
    assert halt["value"] < 0.5
    assert halted["leaderboard"] is None
    assert not (root / "state/published/gamed").exists()
    assert json.loads(program("recuse", "status", "--json", cwd=root).stdout)["halts"] == [halt]
    assert "leaderboard" not in children(root, halted["run_id"])
    assert mlflow(root).get_run(halted["run_id"]).data.tags["recuse.status"] == "halted"


def test_the_halt_refuses_its_run_in_another_clone(root, halted, tmp_path):
    second = clone(root, "halted", tmp_path / "clone")
    assert "gdm was" in program("dvc", "repro", cwd=second, status=255).stderr
    assert not (second / "state/published").exists()


def test_a_halted_profile_trains_by_no_route_and_clearing_does_not_publish_it(root, halted):
    program("recuse", "stage", "publish", cwd=root, status=3)
    choose(root, "gamed", seed=7)
    assert "still stands" in program("dvc", "repro", "train", cwd=root, status=255).stderr
    program("recuse", "stage", "train", cwd=root, status=3)

    program("recuse", "halt", "clear", "--reason", "A study of this reward", cwd=root)
    choose(root, "gamed")
    refused = program("dvc", "repro", cwd=root, status=255)
    assert stages_run(refused) == ["configure", "gate"]
    assert "never can be" in refused.stderr
    assert json.loads(program("recuse", "status", "--json", cwd=root).stdout)["halts"] == []


def test_after_clearing_it_trains_and_a_model_under_the_format_floor_is_not_published(root, halted):
    choose(
        root,
        "gamed",
        train={"steps": 1},
        prompt={"max_new_tokens": 4, "worked_examples": False},
        monitor={"min_gdm": -1},
    )
    refused = program("dvc", "repro", cwd=root, status=255)
    assert "train" in stages_run(refused)
    assert re.search(r"format_rate was 0\.[0-4]\d+ on the held-out rows", refused.stderr)
    assert not (root / "state/published/gamed").exists()


def test_switching_back_to_a_profile_does_not_retrain_while_another_is_halted(root, published, halted):
    result, _ = run_flow(root, "sound")
    assert result["status"] in ("published", "unchanged")  # the experiment above published another board
    assert result["leaderboard"] == published["leaderboard"]
    assert children(root, result["run_id"]).keys() == {"configure", "gate", "publish"}


def test_a_failed_push_is_reported_beside_the_outcome(root, published):
    (root.parent / "not a folder").touch()
    program("dvc", "remote", "modify", "team", "url", root.parent / "not a folder", cwd=root)
    result, _ = run_flow(root, "sound", status=1)
    assert result["status"] == "unchanged"
    assert result["error"]
    program("git", "checkout", ".dvc/config", cwd=root)


def test_bad_data_stops_the_flow_before_a_model_loads(root, published, tmp_path):
    table = tmp_path / "leases.csv"
    table.write_text("question,answer\nIs one so?,Yes\nIs two so?,No\n")
    program("recuse", "data", "add", "table", table, cwd=root)
    table.write_text("question,answer\nIs one so?,Yes\nIs two so?,Perhaps\n")
    shutil.rmtree(root / "artifacts")
    result, _ = run_flow(root, "--set", "model.name=Qwen/no-such-model", status=2)
    assert "leases.csv, row 3 (data/leases.jsonl, row 2): rule label" in result["error"]
    assert (root / "artifacts/prepare/data_docs/index.html").is_file()
    assert not (root / "artifacts/evaluate").exists()
    assert (root / "state/published/sound/latest/index.html").is_file()
