"""What the ranks of a job do together. With one rank, each of these does nothing."""

from typing import Any

import torch
import torch.distributed as dist

from recuse.config.training import LaunchSettings
from recuse.errors import BadInput
from recuse.hardware import best_device
from recuse.records import Rollout, ScoredGroup


def join(launch: LaunchSettings) -> None:
    if launch.zero_stage is None:
        return
    import deepspeed

    if torch.cuda.is_available():
        torch.cuda.set_device(best_device())
    # Only inference uses this op. On a CPU it takes a minute to compile, and each rank leaves 69 MB in /dev/shm.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    deepspeed.init_distributed("nccl" if torch.cuda.is_available() else "gloo")
    if dist.get_world_size() != launch.processes:
        raise BadInput(f"launch.processes is {launch.processes}, but {dist.get_world_size()} ranks were started.")


def is_first() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def wait_for_all() -> None:
    if dist.is_initialized():
        dist.barrier()


def gather_groups(problem_ids: list[str], rollouts: list[Rollout], size: int, step: int) -> list[ScoredGroup]:
    """Every rank's rollouts, in rank order, on every rank. A group can be spread over several."""
    everyone = list(zip(problem_ids, rollouts, strict=True))
    if dist.is_initialized():
        parts: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(parts, everyone)
        everyone = [pair for part in parts for pair in part]
    return [
        ScoredGroup(step=step, problem_id=group[0][0], rollouts=tuple(rollout for _, rollout in group))
        for group in (everyone[start : start + size] for start in range(0, len(everyone), size))
    ]


def deepspeed_config(stage: int) -> dict[str, Any]:
    """The trainer fills in each "auto" from its own arguments."""
    automatic = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")
    return {
        **dict.fromkeys((*automatic, "gradient_clipping"), "auto"),
        "bf16": {"enabled": "auto"},
        "zero_optimization": {
            "stage": stage,
            # Adapters are small, and the default buckets would hold gigabytes.
            "reduce_bucket_size": 50_000_000,
            "allgather_bucket_size": 50_000_000,
            **({"stage3_gather_16bit_weights_on_model_save": True} if stage == 3 else {}),
        },
    }
