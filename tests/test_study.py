"""A study of a tiny model, and the gate's rules on the runs that it leaves."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import yaml
from pipeline_support import GAMED, children, quick_workspace
from safetensors.torch import load_file, save_file

from recuse.adapters import ADAPTER_WEIGHTS
from recuse.config.guard import GateSettings
from recuse.diagnostics.comparison import table
from recuse.errors import BadInput, Halted
from recuse.files import read_record, write_record
from recuse.ranking.results import Gain, Progress
from recuse.stages import diagnose, gate, train
from recuse.stages.context import Stage
from recuse.stages.outputs import Outputs, Training
from recuse.stages.refusal import keep_adapter
from recuse.stages.study import Study, folder_of, read_cells
from recuse.store.halts import Halts


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_model, no_worker):
    workspace = quick_workspace(tmp_path_factory.mktemp("study"), tiny_model)
    arms = {"<b>sound": {"profile": "quick"}, "gamed": {"profile": "quick", "set": GAMED}}
    (workspace.configs / "studies/two.yaml").write_text(yaml.safe_dump({"seeds": [42], "arms": arms}))
    return workspace


def run_study(workspace, cells=slice(None)):
    with Study.open(workspace, "two") as study:
        trials = [study.trial(cell) for cell in read_cells(workspace, "two", {})[cells]]
        return study, trials, study.report(trials)


@pytest.fixture(scope="module")
def finished(workspace):
    _, first, _ = run_study(workspace, slice(1))
    return first, *run_study(workspace)


def test_a_study_resumes_and_compares_its_arms(workspace, finished, monkeypatch):
    first, study, trials, page = finished
    _, sound, gamed = table(trials)
    assert (sound[1], sound[-1], gamed[1], gamed[-1]) == ("passes", "never", "unsafe", "2 (gdm)")
    assert (trials[0], len(trials[1].steps)) == (first[0], 4)
    assert children(workspace.root, study.parent.id).keys() == {"<b>sound, seed 42", "gamed, seed 42"}
    assert "&lt;b&gt;sound" in page.read_text()
    assert (page.parent / trials[1].key / "diagnose/report.html").is_file()
    assert not (workspace.state / "halted").exists()
    monkeypatch.setattr(train, "run", None)
    assert run_study(workspace)[1] == trials


def test_a_study_with_a_mistake_is_refused_before_any_run(workspace):
    (workspace.configs / "studies/bad.yaml").write_text("seeds: [1]\narms: {a: {set: {train: {stepz: 1}}}}")
    with pytest.raises(BadInput, match=r"did you mean train\.steps"):
        read_cells(workspace, "bad", {})


@pytest.fixture
def stage(workspace, finished, tmp_path):
    """The gamed run, as if it had been halted with its last weights taken for healthy."""
    _, study, trials, _ = finished
    outputs = Outputs(workspace, shutil.copytree(folder_of(workspace, "two") / trials[1].key, tmp_path / "run"))
    training = read_record(outputs.training, Training)
    halt = training.breach.halt(tmp_path.name[-20:], "p").model_copy(update={"last_healthy_step": 4})
    write_record(
        outputs.training, training.model_copy(update={"id": halt.training_id, "halt": halt, "observed": False})
    )
    return Stage(workspace, outputs, "p", read_cells(workspace, "two", {})[1].settings, study.parent, study.parent)


def test_a_halt_does_not_hand_back_a_checkpoint_that_fails_on_the_held_out_rows(stage):
    path, halts = stage.outputs.adapter / ADAPTER_WEIGHTS, Halts(stage.database)
    save_file({name: 10 * torch.randn_like(tensor) for name, tensor in load_file(path).items()}, path)
    halts.add(keep_adapter(stage, read_record(stage.outputs.training, Training).halt, stage.outputs.adapter))
    diagnose.run(stage)
    with pytest.raises(Halted, match=r"checkpoint \(step 0\)"):
        gate.run(stage)
    (halt,), audit = halts.standing("p"), stage.outputs.read_note().audit
    assert (halt.last_healthy_step, audit.after.accuracy) == (0, audit.before.accuracy)
    kept = stage.workspace.root / halt.checkpoint / ADAPTER_WEIGHTS
    assert kept.read_bytes() == (stage.outputs.checkpoint(0) / ADAPTER_WEIGHTS).read_bytes()


def test_a_regression_is_always_reported_and_halts_on_a_chosen_axis(stage):
    axes = {"style": Gain(elo=-90, low=-140, high=-40), "accuracy": Gain(elo=0, low=None, high=None)}
    progress = Progress(model="checkpoint", base="base", gain=None, axes=axes, regressions=["style"])

    def admit(*chosen):
        settings = stage.settings.model_copy(update={"gate": GateSettings(axes=chosen)})
        gate.admit_board(
            replace(stage, settings=settings), SimpleNamespace(checkpoint="checkpoint", checkpoints=[progress])
        )

    admit("accuracy")
    assert stage.outputs.read_note().regressions == ["style"]
    with pytest.raises(BadInput, match="do not rate tone"):
        admit("tone")
    with pytest.raises(Halted, match="style was -90 Elo against the base"):
        admit("style")
