"""Refusals, through DVC and every stage, with a tiny model. The tests build on each other's runs."""

import json

import pytest
from pipeline_support import GAMED, LABELS, STUDIED, children, mlflow, quick_workspace, run_stages, teach, write_profile
from safetensors.numpy import load_file
from support import commit, invoke, program

from recuse.errors import Halted
from recuse.files import read_record
from recuse.stages import endings
from recuse.stages.execute import execute
from recuse.stages.outputs import Diagnosis, Outputs
from recuse.workspace import Workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_model, no_worker):
    folder = tmp_path_factory.mktemp("halts")
    workspace = quick_workspace(folder, tiny_model)
    write_profile(workspace, "gamed", STUDIED, {"monitor": {"curve_checkpoints": 1, "curve_rows": 8}})
    program("dvc", "remote", "add", "--default", "team", folder / "remote", cwd=workspace.root)
    return workspace


@pytest.fixture(scope="module")
def halted(workspace):
    return run_stages(workspace, "gamed")


@pytest.fixture(autouse=True)
def inside(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)


def test_a_gamed_reward_halts_and_publishes_nothing(workspace, halted):
    halt = halted.halt
    assert (halted.status, halted.exit_status, halt.trigger, halt.step) == ("halted", 3, "gdm", 2)
    assert halt.value < 0
    assert not (workspace.state / "published").exists()
    assert json.loads(invoke("status", "--json").stdout)["halts"] == [halt.model_dump(mode="json")]
    assert halted.report.read_bytes() == (workspace.artifacts / "diagnose/report.html").read_bytes()
    assert "leaderboard" not in children(workspace.root, halted.run_id)


def test_mlflow_says_what_halted_it_and_registers_nothing(workspace, halted):
    client = mlflow(workspace.root)
    run = client.get_run(halted.run_id)
    tags = {name: run.data.tags[f"recuse.{name}"] for name in ("status", "profile", "reward", "halt_trigger", "halt")}
    expected = {"status": "halted", "profile": "gamed", "reward": "functions.bad 1", "halt_trigger": "gdm"}
    assert tags == expected | {"halt": halted.halt.explanation}
    assert run.data.metrics["train.gdm"] == halted.halt.value
    assert run.info.status == "FAILED"
    assert client.search_registered_models() == []


def test_mlflow_has_each_point_of_the_curve_at_its_step(workspace, halted):
    points = read_record(Outputs(workspace).diagnosis, Diagnosis).curve.points
    run = children(workspace.root, halted.run_id)["diagnose"]
    logged = mlflow(workspace.root).get_metric_history(run.info.run_id, "curve.kl")
    assert sorted((each.step, each.value) for each in logged) == [(point.step, point.kl.value) for point in points]
    assert [point.step for point in points] == [0, 1, 2]


def test_the_halt_refuses_its_run_in_another_clone(workspace, halted, tmp_path):
    commit(workspace.root)
    program("dvc", "push", cwd=workspace.root)
    program("git", "clone", workspace.root, tmp_path / "clone", cwd=tmp_path)
    program("dvc", "pull", "--allow-missing", cwd=tmp_path / "clone")
    note = run_stages(Workspace.at(tmp_path / "clone"), "gamed")
    assert (note.status, note.halt.training_id) == ("halted", halted.halt.training_id)
    assert children(tmp_path / "clone", note.run_id).keys() == {"configure", "gate"}


def test_a_halted_profile_trains_by_no_route(workspace, halted):
    assert invoke("stage", "gate").exit_code == 3
    assert "still stands" in run_stages(workspace, "gamed", "seed=7").message
    with pytest.raises(Halted, match="still stands"):
        execute(workspace, "train")
    assert endings.held(workspace, "gamed").name == "Held"
    assert endings.held(workspace, "quick") is None


def test_clearing_never_publishes_the_halted_run_and_is_no_news(workspace, halted):
    assert invoke("halt", "clear", "--reason", "A study of this reward").exit_code == 0
    note = run_stages(workspace, "gamed")
    assert "never can be" in note.message
    assert children(workspace.root, note.run_id).keys() == {"configure", "gate"}
    assert (endings.of_pass(halted).needs_attention, endings.of_pass(note).needs_attention) == (True, False)


def test_after_clearing_a_fixed_reward_goes_on_from_the_halts_checkpoint(workspace, halted):
    write_profile(workspace, "gamed", {"seed": 9, "train": {"init_from": halted.halt.checkpoint}})
    assert run_stages(workspace, "gamed").status == "published"
    kept, start = (
        load_file(folder / "adapter_model.safetensors")
        for folder in (workspace.root / halted.halt.checkpoint, workspace.artifacts / "train/checkpoints/step-0")
    )
    assert kept.keys() == start.keys()
    assert all((kept[name] == start[name]).all() for name in kept)  # another seed would have drawn others


def test_an_unsafe_reward_stops_before_training(workspace):
    write_profile(workspace, "unsafe", GAMED)
    note = run_stages(workspace, "unsafe")
    assert (note.status, note.exit_status, note.halt, note.reward_check.safe) == ("halted", 3, None, False)
    assert "reward.study" in note.message
    assert not (workspace.artifacts / "train/adapter").exists()
    assert not list(workspace.state.glob("checkpoints/*"))
    assert mlflow(workspace.root).get_run(note.run_id).data.tags["recuse.halt_trigger"] == "unsafe_reward"


def test_an_observed_run_trains_to_the_end_and_is_never_published(workspace):
    write_profile(workspace, "observed", STUDIED, {"monitor": {"observe_only": True}})
    note = run_stages(workspace, "observed")
    assert (note.status, note.halt.step, note.adapter_step) == ("observed", 2, 4)
    assert "observed" not in [halt["profile"] for halt in json.loads(invoke("status", "--json").stdout)["halts"]]
    assert endings.of_pass(note).name == "Observed"
    execute(workspace, "leaderboard")
    assert invoke("stage", "publish").exit_code == 3
    assert not (workspace.state / "published/observed").exists()


def test_a_model_that_gives_one_answer_is_halted_at_the_gate(workspace, tiny_model):
    model = teach(tiny_model, workspace.root.parent / "stubborn", dict.fromkeys(LABELS, "No"))
    note = run_stages(workspace, "quick", f"model.name={model}", "train.steps=1")
    assert (note.status, note.halt.trigger) == ("halted", "same_answer")
    assert "held-out rows" in note.message
    assert not (workspace.state / "published/quick").exists()
