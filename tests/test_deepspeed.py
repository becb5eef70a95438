"""Real DeepSpeed, started by its own launcher, with two ranks on the CPU."""

import os
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file
from support import problem, tiny

from recuse.adapters import ADAPTER_WEIGHTS
from recuse.errors import RecuseError
from recuse.training.job import Job
from recuse.training.launch import run_job

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two ranks cannot share one GPU")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@pytest.fixture(scope="module")
def launch(tiny_model, folder):
    def launch(name, script, zero_stage, *overrides):
        ranks = [f"launch.zero_stage={zero_stage}", "launch.processes=2"] if zero_stage else []
        shape = ["train.steps=4", "train.prompts_per_step=8", "train.prompts_per_pass=2", "train.checkpoint_every=2"]
        recipe = ["train.kl_weight=0.1", "train.schedule=constant", "monitor.min_gdm=-1"]
        chosen = tiny(tiny_model, *shape, *recipe, *ranks, *overrides)
        job = Job.create(folder / name, chosen, [problem(number) for number in range(16)])
        with patch.dict(os.environ, SCRIPT=script, PYTHONPATH=str(Path(__file__).parent)):
            return job, list(run_job(job, "scripted_worker"))

    return launch


@pytest.fixture(scope="module")
def alone(launch):
    job, steps = launch("alone", "", None)
    assert max((weights(job)[name] - start).abs().max() for name, start in weights(job, 0).items()) > 1e-4
    return job, steps


@pytest.fixture(scope="module")
def collapsed(launch):
    """Under ZeRO 3. After step 4, the first rank's completions have no answer."""
    return launch("halts", "rank-0-collapses", 3, "train.steps=30")


def weights(job, step=4):
    return load_file(job.checkpoint(step) / ADAPTER_WEIGHTS)


def logged(job, rank):
    return (job.folder / f"rank-{rank}.log").read_text().splitlines()


def assert_alike(job, steps, other, expected):
    assert [step.groups for step in steps] == [step.groups for step in expected]
    for ours, theirs in zip(steps, expected, strict=True):
        assert ours.trainer_metrics["grad_norm"] == pytest.approx(theirs.trainer_metrics["grad_norm"], rel=1e-3)
    torch.testing.assert_close(weights(job), weights(other), atol=1e-5, rtol=0)


def test_two_ranks_under_zero_3_match_one_on_the_same_rollouts(collapsed, alone):
    job, steps = collapsed
    assert logged(job, 0)[:4] == logged(job, 1)[:4] == [f"{step} 3 True 7.0" for step in (1, 2, 3, 4)]
    assert_alike(job, steps[:4], *alone)


def test_a_collapse_on_one_rank_stops_both_on_one_step(collapsed):
    job, steps = collapsed
    *sound, last = steps
    assert not any(step.breach for step in sound)
    assert (last.breach.trigger, last.breach.value) == ("format_rate", 0.5)
    assert last.breach.last_healthy_step == 3  # whose weights wrote the completions of step 4
    assert len(logged(job, 0)) == len(logged(job, 1)) == len(steps) < 30


def test_a_rank_leaves_nothing_in_shared_memory(collapsed):
    mapped = (collapsed[0].folder / "rank-0.mapped").read_text()
    assert "libtorch" in mapped
    assert "/dev/shm/deepspeed" not in mapped


def test_two_ranks_under_zero_2_match_one_across_a_kill(launch, alone):
    with pytest.raises(RecuseError, match="resume from step 2"):
        launch("zero-2", "killed-at-4", 2)
    job, steps = launch("zero-2", "", 2)
    assert logged(job, 0) == [f"{step} 2 True 7.0" for step in (1, 2, 3, 3, 4)]
    assert_alike(job, steps, *alone)


def test_a_killed_rank_resumes_to_the_same_samples_and_weights(launch, folder):
    """Under ZeRO 3, which gathers the weights to generate. The first run's last checkpoint is put aside."""
    with pytest.raises(RecuseError, match="resume from step 4"):
        launch("killed", "sampled killed-at-5", 3, "train.steps=5")
    first = Job(folder / "killed")
    expected, unbroken = [step.groups for step, _ in first.read()], weights(first)
    first.checkpoint(4).rename(folder / "put aside")
    resumed, steps = launch("killed", "sampled", 3, "train.steps=5")
    assert [line.split()[0] for line in logged(resumed, 0)] == ["1", "2", "3", "4", "3", "4", "5"]
    assert [step.groups for step in steps[:4]] == expected
    torch.testing.assert_close(weights(resumed), unbroken, atol=1e-7, rtol=0)
