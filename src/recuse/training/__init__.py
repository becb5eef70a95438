"""GRPO on TRL and PEFT.

`FastGRPOTrainer` and the modules under it import
nothing of recuse's beyond this package, so that they run wherever TRL does.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    # Loaded on use: answering questions needs this package, and should not wait for TRL.
    if name == "FastGRPOTrainer":
        return import_module("recuse.training.trainer").FastGRPOTrainer
    if name == "HaltCallback":
        return import_module("recuse.training.callback").HaltCallback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
