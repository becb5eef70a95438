"""Where local models run, and in which precision."""

import ctypes
import gc
import os
import platform

import torch

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def model_dtype(setting: str) -> torch.dtype:
    return fastest_dtype() if setting == "auto" else {"float32": torch.float32, "bfloat16": torch.bfloat16}[setting]


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """For a model on a CPU. glibc hands a pass's activations back, and the next pass faults every page in again."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_memory() -> None:
    """Gives the memory of models that are no longer used back, for other processes."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def device_names() -> list[str]:
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    return [f"{gpu.name} ({gpu.total_memory / 1e9:.0f} GB)" for gpu in gpus] or [f"no GPU, {os.cpu_count()} CPU cores"]
