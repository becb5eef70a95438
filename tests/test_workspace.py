import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest
from support import ROOT, invoke, program

from recuse.data.datasets import load_problems
from recuse.errors import BadInput, RecuseError
from recuse.files import write_text
from recuse.profiles import write_params
from recuse.records import Halt
from recuse.stages import STAGES, configure, driver
from recuse.stages.code import stage_modules
from recuse.stages.outputs import Outputs
from recuse.store.database import open_database
from recuse.store.halts import Halts
from recuse.tracking import Tracker
from recuse.workspace import Workspace, template


def halt(training_id, profile):
    fields = {"trigger": "gdm", "value": None, "threshold": 0.2, "step": 8, "explanation": "gdm was low"}
    return Halt(training_id=training_id, profile=profile, **fields)


def test_help_loads_no_heavy_dependency():
    heavy = {"torch", "prefect", "mlflow", "dvc", "great_expectations", "pandas", "pydantic"}
    loaded = program("python", "-c", "import sys, recuse.cli.main; print(*sys.modules)", cwd=ROOT).stdout.split()
    assert "typer" in loaded
    assert not heavy & set(loaded)


def test_a_stage_depends_on_its_own_code_alone():
    train = stage_modules("train")
    assert {"recuse.training.tree", "recuse.diagnostics.surface", "recuse.judging.grm.grading"} <= set(train)
    assert not [module for module in train if module.startswith(("recuse.review", "recuse.ranking", "recuse.cli"))]
    assert "recuse.training.tree" not in stage_modules("leaderboard")


def test_new_weights_in_a_model_folder_change_what_the_stages_depend_on(workspace, tmp_path):
    (tmp_path / "model").mkdir()
    name, seen = str(tmp_path / "model"), []
    write_params(workspace.root, "default", {"model": {"name": name}, "labs": {name: ["acme"]}})
    for weights in ("old", "old", "new"):
        (tmp_path / "model/model.safetensors").write_text(weights)
        configure.resolve(workspace, Outputs(workspace))
        seen.append(Outputs(workspace).settings.read_text())
    assert seen[0] == seen[1] != seen[2]


def test_the_flow_runs_the_stages_of_dvc_yaml(workspace):
    assert tuple(program("dvc", "stage", "list", "--name-only", cwd=workspace.root).stdout.split()) == STAGES


def test_outside_a_workspace_the_error_says_how_to_make_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = invoke("status", "--json")
    assert refused.exit_code == 2
    assert "recuse init" in json.loads(refused.stdout)["error"]


def test_init_leaves_a_folder_in_use_alone(tmp_path):
    (tmp_path / "dvc.yaml").write_text("mine")
    assert invoke("init", tmp_path).exit_code == 2
    assert (tmp_path / "dvc.yaml").read_text() == "mine"


def test_init_ships_no_tuning_since_one_can_quote_responses(tmp_path, monkeypatch):
    source = shutil.copytree(template(), tmp_path / "template")
    write_text(source / "configs/tuning/embedded.yaml", "examples: []")
    monkeypatch.setattr("recuse.scaffold.template", lambda: source)
    assert invoke("init", tmp_path / "new").exit_code == 0
    assert not (tmp_path / "new/configs/tuning").exists()


def test_a_stage_whose_command_was_changed_runs_that_command(workspace):
    stages = workspace.root / "dvc.yaml"
    stages.write_text(stages.read_text().replace("${stage} configure", "touch started && false"))
    with pytest.raises(RecuseError, match="failed to run: touch started"):
        driver.reproduce(workspace, "configure")
    assert (workspace.root / "started").exists()


def test_dvcs_lock_is_left_alone_while_its_holder_lives(workspace):
    lock = workspace.root / ".dvc/tmp/rwlock"
    lock.write_text(json.dumps({"write": {str(workspace.data): {"pid": os.getppid(), "cmd": "dvc add data"}}}))
    configure.resolve(workspace, Outputs(workspace))
    with pytest.raises(RecuseError, match=rf"PID {os.getppid()}\): dvc add data"):
        driver.reproduce(workspace, "prepare")
    assert "dvc add data" in lock.read_text()


@pytest.mark.parametrize("files", [[], ["empty.jsonl"]])
def test_no_rows_and_no_tables_are_refused(tmp_path, files):
    for name in files:
        (tmp_path / name).touch()
    with pytest.raises(BadInput, match="rule not_empty"):
        load_problems(tmp_path, [], [])


def test_a_bad_setting_exits_2_and_leaves_params_alone(workspace):
    before = (workspace.root / "params.yaml").read_text()
    refused = invoke("run", "--set", "train.stepz=1")
    assert refused.exit_code == 2
    assert "train.stepz" in refused.stderr
    assert (workspace.root / "params.yaml").read_text() == before


def test_a_second_run_says_who_holds_the_workspace(workspace):
    outside = dict(os.environ)
    with workspace.lock():
        refused = program("recuse", "run", "surface", cwd=workspace.root, status=1, env=outside)
    assert f"held by process {os.getpid()}" in refused.stderr
    assert "surface" not in (workspace.root / "params.yaml").read_text()


def test_a_slow_prefect_server_names_the_setting_and_is_stopped(workspace):
    setting = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"
    refused = program("recuse", "run", cwd=workspace.root, status=1, env={**os.environ, setting: "0"})
    assert setting in refused.stderr
    assert not [
        p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(workspace.root) and p.pid != os.getpid()
    ]


def test_an_experiment_in_a_temporary_copy_finds_the_originals_state(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert Workspace.find() == Workspace(workspace.root, tmp_path / "state")


def test_clearing_a_halt_frees_one_profile_and_keeps_the_record(workspace):
    halts = Halts(open_database(workspace.state))
    halts.add(halt("1", "surface"))
    halts.add(halt("2", "default"))
    for arguments in (["--reason", "x"], ["surface", "--reason", " "], ["paper", "--reason", "x"], ["surface"]):
        assert invoke("halt", "clear", *arguments).exit_code == 2
    assert invoke("halt", "clear", "surface", "--reason", "Fixed the reward").exit_code == 0

    shown = json.loads(invoke("status", "--json").stdout)
    assert [entry["profile"] for entry in shown["halts"]] == ["default"]
    assert halts.add(halt("1", "surface")).cleared_because == "Fixed the reward"
    assert halts.standing("surface") == []


def test_four_processes_can_create_the_stores_together(tmp_path):
    script = (
        "from pathlib import Path; from recuse.tracking import Tracker; from recuse.workspace import Workspace;"
        "from recuse.store.database import open_database;"
        "here = Workspace.at(Path.cwd()); open_database(here.state); Tracker(here).start('run')"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4

    tracker = Tracker(Workspace.at(tmp_path))
    tracker.close_abandoned()
    experiment = tracker.client.get_experiment_by_name("recuse").experiment_id
    assert [run.info.status for run in tracker.client.search_runs([experiment])] == ["KILLED"] * 4


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    workspace = Workspace.at(tmp_path_factory.mktemp("tracked"))
    return workspace, Tracker(workspace).start("run")


def test_long_values_odd_names_and_undefined_numbers_can_be_tracked(tracked):
    _, run = tracked
    run.log_params({"template": "x" * 10_000, "contestants": {"../a <b>": 1}})
    run.log_metrics({"gdm": None, "loss": float("nan"), "elo": {"model (new)": 1.5}})
    data = run.client.get_run(run.id).data
    assert "excerpt" in data.params["template"]
    assert data.metrics == pytest.approx({"elo.model _new_": 1.5})


def test_a_workspace_that_was_copied_keeps_mlflows_files_in_its_own_folder(tracked, tmp_path):
    original, run = tracked
    copy = Workspace.at(shutil.copytree(original.root, tmp_path / "copy"))
    tracker = Tracker(copy)
    for each in (run, tracker.start("later")):
        assert tracker.client.get_run(each.id).info.artifact_uri.startswith(str(copy.state))


def test_status_names_unfinished_trainings_and_the_last_failure(workspace):
    (saved := workspace.jobs / "key/checkpoint-12").mkdir(parents=True)
    (saved / "weights").write_bytes(bytes(3_000_000))
    saved.with_suffix(".bak").mkdir()
    (workspace.root / "sources.yaml").write_text("leases: {kind: tabel}")
    with pytest.raises(BadInput):
        driver.sync_data(workspace)
    said = invoke("status").stdout
    assert f"{saved.parent} holds an unfinished training, saved at step 12, in 3 MB." in said
    assert ("The last run failed: " in said, "the entry leases" in said, "at work" in said) == (True, True, False)
    with workspace.lock():
        assert "at work" in invoke("status").stdout
    Outputs(workspace).update_note(status="halted")
    assert json.loads(invoke("status", "--json").stdout)["failure"] is None
