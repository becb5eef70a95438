"""What the ranks of a job do together. With one rank, each of these does nothing."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist

from recuse.config.training import LaunchSettings
from recuse.errors import BadInput
from recuse.hardware import best_device

T = TypeVar("T")


def join(launch: LaunchSettings) -> None:
    if launch.zero_stage is None:
        return
    import deepspeed

    if torch.cuda.is_available():
        torch.cuda.set_device(best_device())
    deepspeed.init_distributed("nccl" if torch.cuda.is_available() else "gloo")
    if dist.get_world_size() != launch.processes:
        raise BadInput(f"launch.processes is {launch.processes}, but {dist.get_world_size()} ranks were started.")


def is_first() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def wait_for_all() -> None:
    if dist.is_initialized():
        dist.barrier()


def gather(items: list[T]) -> list[T]:
    """Every rank's items, in rank order, on every rank."""
    if not dist.is_initialized():
        return items
    gathered: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, items)
    return [item for part in gathered for item in part]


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
