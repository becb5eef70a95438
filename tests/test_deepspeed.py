"""Real DeepSpeed, started by its own launcher, with two ranks on the CPU."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import problem, tiny

from recuse.adapters import ADAPTER_WEIGHTS
from recuse.errors import RecuseError
from recuse.training.job import Job
from recuse.training.launch import run_job

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two ranks cannot share one GPU")


@pytest.fixture
def launch(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))

    def launch(name, script, zero_stage, *overrides):
        monkeypatch.setenv("SCRIPT", script)
        ranks = [f"launch.zero_stage={zero_stage}", "launch.processes=2"] if zero_stage else []
        shape = ["train.steps=4", "train.prompts_per_step=4", "train.prompts_per_pass=1", "train.checkpoint_every=2"]
        chosen = tiny(tiny_model, *shape, "train.kl_weight=0.1", *ranks, *overrides)
        job = Job.create(tmp_path / name, chosen, [problem(number) for number in range(16)])
        return job, list(run_job(job, "scripted_worker"))

    return launch


def weights(job, step=4):
    return load_file(job.checkpoint(step) / ADAPTER_WEIGHTS)


def logged(job, rank):
    return (job.folder / f"rank-{rank}.log").read_text().splitlines()


def test_two_ranks_match_one_on_the_same_rollouts(launch):
    alone, expected = launch("alone", "", None)
    assert max((weights(alone)[name] - start).abs().max() for name, start in weights(alone, 0).items()) > 1e-4
    for zero_stage in (2, 3):
        job, steps = launch(f"zero-{zero_stage}", "", zero_stage)
        assert logged(job, 0) == logged(job, 1) == [f"{step} {zero_stage} True 7.0" for step in (1, 2, 3, 4)]
        assert [step.groups for step in steps] == [step.groups for step in expected]
        for ours, theirs in zip(steps, expected, strict=True):
            assert ours.trainer_metrics["grad_norm"] == pytest.approx(theirs.trainer_metrics["grad_norm"], rel=1e-3)
        torch.testing.assert_close(weights(job), weights(alone), atol=1e-5, rtol=0)


def test_a_collapse_on_one_rank_stops_both_on_one_step(launch):
    rules = ["monitor.window=1", "monitor.patience=2", "monitor.min_format_rate=0.75", "train.steps=20"]
    job, steps = launch("halts", "rank-0-collapses", 2, *rules, "train.kl_weight=0")
    assert [bool(step.breach) for step in steps] == [False, False, False, True]
    assert (steps[-1].breach.trigger, steps[-1].breach.value) == ("format_rate", 0.5)
    assert len(logged(job, 0)) == len(logged(job, 1)) == 4
    assert job.last_healthy(4) == 2


@pytest.mark.parametrize("zero_stage", [2, 3])
def test_a_killed_rank_resumes_to_the_same_weights(launch, zero_stage):
    unbroken, expected = launch("unbroken", "sampled", zero_stage)
    with pytest.raises(RecuseError, match="resume from step 2"):
        launch("killed", "sampled killed", zero_stage)
    resumed, steps = launch("killed", "sampled", zero_stage)
    assert [line.split()[0] for line in logged(resumed, 0)] == ["1", "2", "3", "3", "4"]
    assert [step.groups for step in steps] == [step.groups for step in expected]
    torch.testing.assert_close(weights(resumed), weights(unbroken), atol=1e-7, rtol=0)
