"""A training worker for the DeepSpeed tests. SCRIPT in the environment says what happens to it."""

import os
import random
import signal
import sys
from pathlib import Path

import psutil

from recuse.training import FastGRPOTrainer, worker
from recuse.training.guard import Guard

SCRIPT, RANK = os.environ["SCRIPT"].split(), int(os.environ.get("RANK", 0))
reward, log = Guard.reward, FastGRPOTrainer.log


def rollouts(trainer, prompts, images, size):
    """The same completions for a prompt and step, whichever rank has it."""
    step, completions = trainer.state.global_step + 1, []
    for row, prompt in enumerate(prompts):
        rng = random.Random(repr((step, prompt, row % size)))
        text = "so " * rng.randrange(4) + f"Answer: {rng.choice(['Yes', 'No'])}"
        if "rank-0-collapses" in SCRIPT and RANK == 0 and step > 4:
            text = "It depends"
        completions.append([*trainer._tokenizer.encode(text), trainer._tokenizer.eos_token_id])
    return completions, None, None


def reward_with_a_one_sided_metric(guard, **given):
    if f"killed-at-{given['trainer_state'].global_step + 1}" in SCRIPT and RANK == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if RANK == 1:
        given["log_metric"]("citations", 7.0)
    return reward(guard, **given)


def log_to_file(trainer, logs, *rest):
    log(trainer, logs, *rest)
    stage = trainer.model_wrapped.zero_optimization_stage() if trainer.is_deepspeed_enabled else None
    if "loss" in logs:
        with (Path(sys.argv[1]) / f"rank-{RANK}.log").open("a") as file:
            print(trainer.state.global_step, stage, trainer.shares_generation, logs.get("citations"), file=file)


if __name__ == "__main__":
    if "sampled" not in SCRIPT:
        FastGRPOTrainer._generate_single_turn = rollouts
    Guard.reward, FastGRPOTrainer.log = reward_with_a_one_sided_metric, log_to_file
    worker.main()
    (Path(sys.argv[1]) / f"rank-{RANK}.mapped").write_text("\n".join(m.path for m in psutil.Process().memory_maps()))
