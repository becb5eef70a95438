"""Times each flow at the default profile's size, and at ten times its rows and steps.

    python benchmarks/flows.py [SCALE]...

The policy is the tests' tiny model, so the times are recuse's own and the embedded judge's. A time includes starting
Python and Prefect's server. Memory is the peak resident size, summed over the processes.
"""

import csv
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import yaml

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from conftest import tiny_model
from meter import RECUSE
from pipeline_support import LABELS, QUESTION, quick_workspace, write_profile

from recuse.data.catalog import Catalog
from recuse.workspace import Workspace

FLOW = """
import sys
from recuse.environment import prepare_environment
prepare_environment()
from recuse.cli.flows import run_flow
from recuse.workspace import Workspace
state = run_flow(Workspace.find(), f"flows.{sys.argv[1]}", sys.argv[1], "sized", return_state=True)
sys.exit(not state.is_completed() or state.name in ("Unchanged", "Skipped"))
"""


def make_workspace(folder: Path, scale: int) -> Workspace:
    workspace = quick_workspace(folder, tiny_model.__wrapped__(SimpleNamespace(mktemp=lambda _: folder)))
    rng, table = random.Random(0), folder / "units.csv"
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["clause", "question", "answer"])
        for unit in range(3000 * scale):
            topic = rng.choice(list(LABELS))
            writer.writerow([f"Unit {unit}: the tenant pays for {topic}.", QUESTION, LABELS[topic]])
    Catalog(workspace).add("units", "table", table, [])
    data = {"datasets": ["units"], "heldout_share": 0.3, "max_train_rows": 2000 * scale}
    train = {"steps": 90 * scale, "prompts_per_step": 8, "num_generations": 16, "checkpoint_every": 10}
    sized = {
        "data": data | {"max_heldout_rows": 300 * scale},
        "train": train,
        "monitor": {"window": 6, "patience": 3, "curve_checkpoints": 3},
    }
    write_profile(workspace, "sized", sized)
    study = {"seeds": [1, 2], "arms": {"sound": {"profile": "sized"}}}
    (workspace.configs / "studies/seeds.yaml").write_text(yaml.safe_dump(study))
    return workspace


def timed(title: str, workspace: Workspace, *command: str) -> None:
    started, peak, log = time.perf_counter(), 0, workspace.root.parent / "log"
    with log.open("w") as file, psutil.Popen(command, cwd=workspace.root, stdout=file, stderr=subprocess.STDOUT) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [run, *run.children(recursive=True)]))
            time.sleep(0.25)
    if run.returncode:
        sys.exit(log.read_text()[-3000:])
    stages = ", ".join(map(" ".join, re.findall(r"(\w+): done in (\d+) s", log.read_text())))
    print(f"{title:34}{time.perf_counter() - started:6.0f} s {peak / 1e9:4.1f} GB   {stages}", flush=True)


def measure(workspace: Workspace) -> None:
    timed("run", workspace, RECUSE, "run", "sized")
    timed("run, with nothing to do", workspace, RECUSE, "run", "sized")
    timed("audit", workspace, sys.executable, "-c", FLOW, "audit")
    profile = yaml.safe_load((workspace.configs / "sized.yaml").read_text())
    newcomer = {"model": yaml.safe_load((workspace.configs / "quick.yaml").read_text())["model"]["name"]}
    write_profile(workspace, "sized", profile, {"contestants": {"new": newcomer}, "rating": {"latecomers": ["new"]}})
    timed("refresh, with a new contestant", workspace, sys.executable, "-c", FLOW, "refresh")
    timed("study of two seeds", workspace, RECUSE, "study", "seeds")


if __name__ == "__main__":
    for scale in map(int, sys.argv[1:] or [1, 10]):
        print(f"{2000 * scale:,} training rows, {300 * scale:,} held-out rows and {90 * scale} steps", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            measure(make_workspace(Path(folder), scale))
