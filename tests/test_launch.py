import json
import os
import subprocess
import sys
from base64 import urlsafe_b64decode

import psutil
import pytest
import torch
from support import problem, settings
from transformers import Qwen3Config

from recuse.errors import BadInput
from recuse.training import preflight
from recuse.training.grpo import vllm_options
from recuse.training.job import Job
from recuse.training.launch import launch_command

IDLE_WORKER = """
import sys, time, types
from recuse.training import worker

def train(job):
    print("training", flush=True)
    time.sleep(60)
    print("still training")

sys.modules["recuse.training.grpo"] = types.SimpleNamespace(train=train)
worker.main()
"""
LAUNCHER = """
import pathlib, sys
from recuse.training.launch import Job, run_job

list(run_job(Job(pathlib.Path(sys.argv[1])), "idle"))
"""

H200 = 150e9


@pytest.fixture
def paper(tmp_path):
    """The paper profile, on a folder that has Qwen3-8B's shape and no weights."""
    shape = {"hidden_size": 4096, "intermediate_size": 12_288, "num_hidden_layers": 36, "num_key_value_heads": 8}
    Qwen3Config(**shape).save_pretrained(tmp_path)
    return lambda *more: settings(f"model.name={tmp_path}", "model.dtype=bfloat16", *more, profile="paper")


def test_too_few_gpus_are_reported(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    preflight.check_devices(settings())
    with pytest.raises(BadInput, match=r"needs 1 GPU .* sees 0"):
        preflight.check_devices(settings(profile="paper"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    with pytest.raises(BadInput, match=r"needs 8 GPUs .* sees 4"):
        preflight.check_devices(settings(profile="paper-8gpu"))


def test_the_memory_check_says_what_will_not_fit(paper, monkeypatch):
    assert preflight.memory_needed(paper(), 4096)["the weights"] == pytest.approx(2 * 8.19e9, rel=0.001)
    monkeypatch.setattr(preflight, "memory_available", lambda _: H200)
    preflight.check_memory(paper(), 4096)
    with pytest.raises(BadInput, match=r"activations .* Lower train\.prompts_per_pass"):
        preflight.check_memory(paper("train.prompts_per_pass=32", "train.activation_checkpointing=false"), 4096)
    monkeypatch.setattr(preflight, "memory_available", lambda _: 16e9)
    with pytest.raises(BadInput, match=r"the weights 16\.4 GB.* a smaller model"):
        preflight.check_memory(paper(), 4096)


def test_vllm_generates_long_completions_where_it_is_installed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    paper = settings(profile="paper")
    assert vllm_options(paper, on_gpu=True, installed=True) == {"use_vllm": True, "vllm_max_model_length": 4352}
    assert not vllm_options(paper, on_gpu=True, installed=False)
    assert not vllm_options(settings(), on_gpu=True, installed=True)
    assert not vllm_options(settings("launch.generation=shared", profile="paper"), on_gpu=True, installed=True)
    with pytest.raises(BadInput, match="needs a GPU"):
        preflight.check_devices(settings("launch.generation=vllm"))


def test_the_launcher_keeps_to_the_users_devices(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    command, _ = launch_command(settings("launch={zero_stage: 2, processes: 2}").launch)
    assert json.loads(urlsafe_b64decode(command[command.index("--world_info") + 1])) == {"localhost": ["4", "6"]}
    assert launch_command(settings().launch)[1] == {"CUDA_VISIBLE_DEVICES": "4"}


def test_deepspeeds_launcher_accepts_the_command_for_several_nodes(tmp_path):
    from deepspeed.launcher.runner import fetch_hostfile, parse_args

    (tmp_path / "hosts").write_text("one slots=4\ntwo slots=4\n")
    command, _ = launch_command(settings(f"launch={{zero_stage: 3, processes: 8, hostfile: {tmp_path}/hosts}}").launch)
    parsed = parse_args([*command[3:], "job"])
    assert (parsed.module, parsed.user_script, parsed.user_args) == (True, "recuse.training.worker", ["job"])
    assert fetch_hostfile(parsed.hostfile) == {"one": 4, "two": 4}


def test_the_tracking_servers_password_is_not_passed_to_other_nodes(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "a secret")
    launch = settings("launch.zero_stage=2", "launch.processes=2", "launch.hostfile=nodes").launch
    assert launch_command(launch)[1] == {"MLFLOW_TRACKING_PASSWORD": ""}


def test_a_worker_ends_when_the_run_that_started_it_is_killed(tmp_path, monkeypatch):
    job = Job.create(tmp_path / "job", settings(), [problem(0)])
    (tmp_path / "idle.py").write_text(IDLE_WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with psutil.Popen([sys.executable, "-c", LAUNCHER, job.folder], stderr=subprocess.PIPE) as launcher:
        try:
            assert launcher.stderr.readline() == b"training\n"
        finally:
            launcher.kill()
        assert launcher.stderr.read() == b""  # which returns when the worker has gone
