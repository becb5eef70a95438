"""Checks devices and memory from a model's configuration, before any weights load."""

from importlib.util import find_spec
from pathlib import Path

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.hardware import model_dtype
from recuse.training.sampling import CACHE_TOKENS


def check_devices(settings: Settings) -> None:
    launch, gpus = settings.launch, torch.cuda.device_count()
    if launch.hostfile and not Path(launch.hostfile).is_file():
        raise BadInput(f"launch.hostfile: there is no file {launch.hostfile}.")
    if launch.zero_stage and not find_spec("deepspeed"):
        raise BadInput("launch.zero_stage needs DeepSpeed. Install recuse with its `deepspeed` extra.")
    if launch.generation == "vllm" and not (gpus and find_spec("vllm")):
        raise BadInput("launch.generation is vllm, which needs a GPU and recuse's `vllm` extra.")
    wanted = 1 if launch.hostfile else launch.processes
    if (launch.require_gpu or gpus) and gpus < wanted:
        raise BadInput(
            f"This profile needs {wanted} GPU{'s' * (wanted > 1)} (launch.require_gpu, launch.processes), "
            f"and torch {torch.__version__} sees {gpus}."
        )


def memory_needed(settings: Settings, prompt_tokens: int) -> dict[str, int]:
    """The bytes that one rank holds at its peak, by part. It counts the large tensors only, so it errs low."""
    try:
        config = AutoConfig.from_pretrained(settings.model.name)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config)
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot load the model {settings.model.name!r}: {error}") from error
    train, size, text = settings.train, model_dtype(settings.model.dtype).itemsize, config.get_text_config()
    linear = {name: layer for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)}
    adapted = [layer for name, layer in linear.items() if name.rpartition(".")[2] in train.lora.targets]
    if missing := sorted(set(train.lora.targets) - {name.rpartition(".")[2] for name, _ in model.named_modules()}):
        raise BadInput(f"train.lora.targets: {settings.model.name} has no module called {', '.join(missing)}.")
    group_tokens = train.num_generations * settings.prompt.max_new_tokens
    line_tokens, layers = prompt_tokens + group_tokens, text.num_hidden_layers

    budget = CACHE_TOKENS["cuda" if torch.cuda.is_available() else "cpu"]
    cached = max(line_tokens, min(budget, line_tokens * train.prompts_per_step // settings.launch.processes))
    key_widths = sum(layer.out_features for name, layer in linear.items() if name.endswith(("k_proj", "v_proj")))
    generating = {
        "the merged copy of adapted layers": size * sum(layer.weight.numel() for layer in adapted),
        "the key-value cache": size * cached * key_widths,
    }
    layer_outputs = sum(layer.out_features for layer in linear.values() if layer is not model.get_output_embeddings())
    kept = layer_outputs // layers + layers * text.hidden_size if train.activation_checkpointing else layer_outputs
    scoring = {
        "activations": size * settings.prompts_per_pass * line_tokens * kept,
        "logits and their gradient": 2 * size * settings.prompts_per_pass * group_tokens * text.vocab_size,
    }
    # ZeRO 3 shards the weights for scoring, but gathers them whole to generate.
    return {
        "the weights": size * model.num_parameters(),
        "the adapter and its optimiser": 16 * train.lora.rank * sum(sum(layer.weight.shape) for layer in adapted),
        **max(generating, scoring, key=lambda parts: sum(parts.values())),
    }


def memory_available(settings: Settings) -> int:
    if torch.cuda.is_available():
        count = min(settings.launch.processes, torch.cuda.device_count())
        return min(int(torch.cuda.get_device_properties(index).total_memory) for index in range(count))
    return int(psutil.virtual_memory().total) // (1 if settings.launch.hostfile else settings.launch.processes)


def check_memory(settings: Settings, prompt_tokens: int) -> None:
    parts, available = memory_needed(settings, prompt_tokens), memory_available(settings)
    if sum(parts.values()) <= available:
        return
    advice = "Choose a smaller model or a larger device."
    if parts["the weights"] < available:
        advice = (
            "Lower train.prompts_per_pass, train.num_generations, prompt.max_new_tokens or data.max_prompt_tokens, "
            "or set train.activation_checkpointing."
        )
    listed = ", ".join(f"{name} {size / 1e9:.1f} GB" for name, size in parts.items())
    raise BadInput(
        f"Training {settings.model.name} needs {sum(parts.values()) / 1e9:.1f} GB or more on each device, "
        f"which has {available / 1e9:.1f} GB: {listed}. {advice}"
    )
