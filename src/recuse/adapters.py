"""The folder of a LoRA adapter, which also says whose judges rewarded it. Imports no model."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from recuse.files import write_text

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_FILES = ("adapter_config.json", ADAPTER_WEIGHTS)
_REWARDERS = "rewarded_by.json"


def rewarders(adapter: Path) -> list[str]:
    """The models of every judge that rewarded the adapter, or one that it was started from."""
    path = adapter / _REWARDERS
    return json.loads(path.read_bytes()) if path.is_file() else []


def copy_adapter(source: Path, destination: Path, also_rewarded_by: Iterable[str] = ()) -> None:
    models = sorted({*rewarders(source), *also_rewarded_by})
    write_text(destination / _REWARDERS, json.dumps(models) + "\n")
    for name in ADAPTER_FILES:
        partial = shutil.copyfile(source / name, destination / f".{name}.partial")
        partial.replace(destination / name)
