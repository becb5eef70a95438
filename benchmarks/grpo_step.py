"""Times a whole GRPO step (generation, scoring, update) of FastGRPOTrainer beside stock TRL.

    python benchmarks/grpo_step.py main --legalbench DIR
    python benchmarks/grpo_step.py paper

Each setting of each trainer runs in a process of its own, on the same prompts. With a real model, its
completions are sampled once and every trainer is made to write those same tokens. With random weights
almost nothing ends early, so completions fill the limit. The first step is a warm-up and is not counted.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from peft import LoraConfig
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    LogitsProcessorList,
    PreTrainedTokenizerFast,
    PrinterCallback,
    Qwen3Config,
    TrainerCallback,
)
from trl import GRPOConfig, GRPOTrainer

from recuse.hardware import best_device, fastest_dtype
from recuse.training import FastGRPOTrainer
from recuse.training.attention import accept_layouts
from recuse.training.sampling import Decoder, Sampling, generate

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QWEN3_8B = {
    "vocab_size": 151_936,
    "hidden_size": 4096,
    "intermediate_size": 12_288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40_960,
}
TOY = QWEN3_8B | {"vocab_size": 50_000, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
TOY |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
PAPER_STEPS = 60


class Shape(NamedTuple):
    prompts: int
    prompt_tokens: int
    group: int
    new_tokens: int
    rows_per_pass: tuple[int, ...]
    """The micro-batch sizes to try."""
    random_model: dict[str, int] | None = None


SHAPES = {
    "main": Shape(4, 130, 8, 96, (32, 4)),
    "short": Shape(4, 50, 8, 96, (32,)),
    "long": Shape(1, 2000, 8, 96, (2,)),
    "group16": Shape(4, 130, 16, 96, (32,)),
    "paper": Shape(32, 300, 8, 256, (8, 16, 32), QWEN3_8B),
    "paper-toy": Shape(2, 30, 4, 6, (4,), TOY),  # tries the random-weights path without a GPU
}


def legal_prompts(shape: Shape, count: int, legalbench: Path | None) -> list[str]:
    """The rows nearest to the shape's length, in a seeded order, from LegalBench or the starter set."""
    from recuse.data.legalbench import read_folder
    from recuse.data.starter import starter_problems
    from recuse.prompts import conversation

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    problems = read_folder(legalbench, "legalbench") if legalbench else starter_problems()
    random.Random(0).shuffle(problems)
    chats = [conversation(problem, worked_examples=False) for problem in problems]
    texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    misses = [abs(len(ids) - shape.prompt_tokens) for ids in tokenizer(texts, verbose=False)["input_ids"]]
    order = sorted(range(len(texts)), key=lambda row: misses[row] // (shape.prompt_tokens // 10))
    return [texts[row] for row in order[:count]]


def real_work(shape: Shape, steps: int, legalbench: Path | None) -> dict[str, Any]:
    prompts, tokenizer = (
        legal_prompts(shape, steps * shape.prompts, legalbench),
        AutoTokenizer.from_pretrained(SMALL_MODEL),
    )
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=fastest_dtype()).to(best_device())
    accept_layouts(model)
    rows = [ids for ids in tokenizer(prompts)["input_ids"] for _ in range(shape.group)]
    torch.manual_seed(0)
    with torch.no_grad():
        sampled = dict(generate(model, rows, Sampling(shape.new_tokens, [tokenizer.eos_token_id], temperature=1)))
    return {"model": SMALL_MODEL, "prompts": prompts, "completions": [sampled[row] for row in range(len(rows))]}


def random_work(shape: Shape, steps: int, folder: Path) -> dict[str, Any]:
    config = Qwen3Config(**shape.random_model, eos_token_id=0, bos_token_id=None)
    with best_device():
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({f"w{number}": number for number in range(config.vocab_size)}, "w1"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w0", pad_token="w0").save_pretrained(folder)
    rng = random.Random(0)
    lengths = [round(shape.prompt_tokens * rng.uniform(0.5, 1.5)) for _ in range(steps * shape.prompts)]
    prompts = [" ".join(f"w{rng.randrange(1, config.vocab_size)}" for _ in range(length)) for length in lengths]
    return {"model": str(folder), "prompts": prompts, "completions": None}


def replay(trainer: Any, completions: list[list[int]], rows: int) -> None:
    """Each trainer samples as usual, and the recorded token then takes the sampled one's place."""

    def recorded(row: int, position: int) -> int:
        tokens = completions[trainer.state.global_step * rows + row]
        return tokens[min(position, len(tokens) - 1)]

    def draw(decoder: Decoder) -> torch.Tensor:
        return sample(decoder).new_tensor([recorded(row, len(so_far)) for row, so_far in decoder.live.values()])

    def stock_generate(input_ids: torch.Tensor, **options: Any) -> Any:
        def force(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            scores[range(rows), [recorded(row, ids.size(1) - input_ids.size(1)) for row in range(rows)]] += 50
            return scores

        return unforced(input_ids=input_ids, logits_processor=LogitsProcessorList([force]), **options)

    sample, Decoder.draw = Decoder.draw, draw  # type: ignore[method-assign]
    unforced, trainer.model.generate = trainer.model.generate, stock_generate


class Clock(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


def measure(job: dict[str, Any]) -> dict[str, float]:
    shape, clock, tokens = SHAPES[job["shape"]], Clock(), []
    rows, on_gpu = shape.prompts * shape.group, torch.cuda.is_available()

    def reward(completion_ids: list[list[int]], **_: Any) -> list[float]:
        tokens.append(sum(map(len, completion_ids)))
        return [float(sum(ids) % 7) for ids in completion_ids]

    options = {"activation_checkpointing": False, "bf16": fastest_dtype() == torch.bfloat16} | job["options"]
    trainer = (FastGRPOTrainer if job["trainer"] == "recuse" else GRPOTrainer)(
        model=AutoModelForCausalLM.from_pretrained(job["model"], dtype=fastest_dtype()),
        reward_funcs=reward,
        train_dataset=Dataset.from_dict({"prompt": job["prompts"]}),
        peft_config=LoraConfig(
            r=32,
            lora_alpha=64,
            lora_dropout=0.05 if shape.random_model else 0,
            target_modules=["q_proj", "k_proj", "v_proj", "o_proj"],
        ),
        callbacks=[clock],
        args=GRPOConfig(
            job["folder"],
            max_steps=len(job["prompts"]) // shape.prompts,
            gradient_accumulation_steps=rows // options["per_device_train_batch_size"],
            num_generations=shape.group,
            max_completion_length=shape.new_tokens,
            beta=0.02,
            learning_rate=5e-6,
            shuffle_dataset=False,
            pad_to_multiple_of="auto" if on_gpu else None,
            use_cpu=not on_gpu,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        ),
    )
    trainer.remove_callback(PrinterCallback)
    if job["completions"]:
        replay(trainer, job["completions"], rows)
    trainer.train()
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds": statistics.fmean(later - earlier for earlier, later in pairwise(clock.times)),
        "gigabytes": (torch.cuda.max_memory_reserved() if on_gpu else resident) / 1e9,
        "tokens": statistics.fmean(tokens[1:]),
    }


def settings_to_try(name: str) -> list[tuple[str, dict[str, Any]]]:
    shape, size = SHAPES[name], "per_device_train_batch_size"
    stock: list[dict[str, Any]] = [{size: rows} for rows in shape.rows_per_pass]
    ours = [{size: shape.group}]
    if name == "main":
        stock.append(stock[0] | {"cache_implementation": "static"})
    if name == "paper":
        engines: list[dict[str, Any]] = [{}, {"use_transformers_continuous_batching": True}]
        if find_spec("vllm"):
            engines.append({"use_vllm": True, "vllm_max_model_length": 2 * shape.prompt_tokens + shape.new_tokens})
        stock = ours = [options | engine for options in stock for engine in engines]
    return [("trl", options) for options in stock] + [("recuse", options) for options in ours]


def in_child(task: str, job: dict[str, Any]) -> dict[str, Any] | None:
    path = Path(job["folder"]) / "job.json"
    path.write_text(json.dumps(job))
    one_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
    done = subprocess.run([sys.executable, __file__, task, str(path)], capture_output=True, text=True, env=one_gpu)
    if done.returncode:
        print(f"failed: {done.stderr.strip().splitlines()[-1:]}", file=sys.stderr)
        return None
    return json.loads(path.read_text())


def prepare(job: dict[str, Any]) -> dict[str, Any]:
    shape = SHAPES[job["shape"]]
    if shape.random_model:
        return job | random_work(shape, job["steps"], Path(job["folder"]) / "model")
    return job | real_work(shape, job["steps"], Path(job["legalbench"]) if job["legalbench"] else None)


def time_the_profile(job: dict[str, Any]) -> None:
    """One more run, with the settings that `recuse run paper` uses."""
    from recuse.profiles import load_settings
    from recuse.training.grpo import vllm_options

    paper, shape = load_settings(Path(__file__).parents[1] / "configs", "paper"), SHAPES[job["shape"]]
    options = {
        "per_device_train_batch_size": paper.prompts_per_pass * shape.group,
        "activation_checkpointing": paper.train.activation_checkpointing,
        **vllm_options(paper, on_gpu=torch.cuda.is_available(), installed=find_spec("vllm") is not None),
    }
    if result := in_child("--measure", job | {"trainer": "recuse", "options": options}):
        print(
            f"{PAPER_STEPS} steps with the paper profile's settings: {PAPER_STEPS * result['seconds'] / 60:.1f} minutes"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument(
        "--legalbench", help="a folder of LegalBench tasks; without it, the starter set's short prompts"
    )
    parser.add_argument("--steps", type=int, default=1, help="timed steps")
    parser.add_argument("--only", choices=["trl", "recuse"])
    arguments = parser.parse_args()
    if arguments.shape == "paper" and not torch.cuda.is_available():
        parser.error("the paper shape needs a GPU")

    best: dict[str, dict[str, Any]] = {}
    with tempfile.TemporaryDirectory() as folder:
        job = in_child("--prepare", vars(arguments) | {"folder": folder, "steps": arguments.steps + 1}) or sys.exit(1)
        for trainer, options in settings_to_try(arguments.shape):
            if arguments.only in (None, trainer) and (
                result := in_child("--measure", job | {"trainer": trainer, "options": options})
            ):
                line = "{seconds:7.2f} s  {gigabytes:5.2f} GB  {tokens:7.0f} new tokens".format(**result)
                print(f"{trainer:7}{line}  {options}", flush=True)
                best[trainer] = min(best.get(trainer, result), result, key=lambda r: r["seconds"])
        if arguments.shape.startswith("paper") and arguments.only != "trl":
            time_the_profile(job)
    if len(best) == 2:
        speed, memory = (best["trl"][key] / best["recuse"][key] for key in ("seconds", "gigabytes"))
        print(f"Fastest against fastest: {speed:.1f}x the speed, {1 / memory:.2f} of the peak memory")


if __name__ == "__main__":
    if work := {"--prepare": prepare, "--measure": measure}.get("".join(sys.argv[1:2])):
        file = Path(sys.argv[2])
        file.write_text(json.dumps(work(json.loads(file.read_text()))))
    else:
        main()
