import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings
from support import ROOT

from recuse.environment import prepare_environment

prepare_environment()
# As in an activated environment: a bare `dvc repro` in a test's workspace must find `recuse`.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
for name in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "DVC_ROOT", "RECUSE_DATABASE_URL"):
    os.environ.pop(name, None)

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis_settings.load_profile("seeded")
# Hypothesis also draws literals from the modules loaded so far, which vary with the files that a process was given.
pytest.MonkeyPatch().setattr("hypothesis.internal.conjecture.providers.is_local_module_file", lambda _: False)


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left with one at the end."""
    slow = [f"test_{name}.py" for name in ("pipeline", "deepspeed", "serve", "faults")]
    items.sort(key=lambda item: slow.index(item.path.name) if item.path.name in slow else len(slow))


@pytest.fixture
def shared() -> Path:
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    from recuse.scaffold import create_workspace

    made = create_workspace(tmp_path / "workspace")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture(scope="module")
def no_worker():
    """The train stage trains in this process, which has the libraries loaded."""
    from recuse.stages import train
    from recuse.training import grpo

    def run_here(job):
        grpo.train(job)
        return [step for step, _ in job.read()]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "run_job", run_here)
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a two-layer Llama of random weights, and the small model's tokenizer."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    folder = tmp_path_factory.mktemp("models") / "tiny"
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        eos_token_id=tokenizer.eos_token_id,
        max_position_embeddings=512,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
