"""Kills `recuse run` at random moments, or fills its disk at them, and then lets it finish.

    python benchmarks/faults.py kill | disk [ROUNDS]

It uses the tests' tiny model and loopback judge. `disk` mounts a tmpfs, and so needs root.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from conftest import tiny_model
from fake_providers import FakeProvider
from pipeline_support import board_of, judged_by, quick_workspace, sound, write_profile
from scripted_judge import step

from recuse.ranking.editions import rebuild_edition
from recuse.stages import STAGES, shelf
from recuse.workspace import Workspace

RUN = [str(Path(sys.executable).with_name("recuse")), "run", "team"]


def interrupted(workspace: Workspace, stage: str, fault: str, rng: random.Random) -> str:
    """Strikes within two seconds of the start of a stage, and returns the run's last word."""
    cue = ("Running", *STAGES)[STAGES.index(stage)]
    filler = workspace.root.parent / "filler"
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(RUN, cwd=workspace.root, **pipes, text=True, start_new_session=True) as run:
        next((line for line in run.stderr if line.startswith((f"{cue}:", f"{cue} the"))), None)
        time.sleep(rng.uniform(0, 2) if stage != "gate" else 0)
        if fault == "kill":
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
        else:
            with suppress(OSError):
                filler.write_bytes(bytes(shutil.disk_usage(workspace.root).free))
        errors = [line.strip() for line in run.stderr if line.startswith(("Error:", "Traceback"))]
    filler.unlink(missing_ok=True)
    return f"exit {run.returncode}: {' | '.join(errors)[:220]}"


def main(fault: str, rounds: int) -> None:
    with ExitStack() as stack:
        folder, provider = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(FakeProvider(sound)),
        )
        if fault == "disk":
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder])
        workspace, rng = (
            quick_workspace(folder, tiny_model.__wrapped__(SimpleNamespace(mktemp=lambda _: folder))),
            random.Random(0),
        )
        for seed in range(rounds):
            write_profile(workspace, "team", judged_by(provider), {"data": {"split_seed": seed}})
            calls = len(provider.calls)
            for stage in STAGES:
                print(f"{stage:12}{interrupted(workspace, stage, fault, rng)}", flush=True)
                if edition := shelf.latest(workspace, "team"):
                    assert rebuild_edition(edition)[1] == []
                    assert (edition / "index.html").read_text(encoding="utf-8").rstrip().endswith("</html>")
            last = subprocess.run(RUN, cwd=workspace.root, capture_output=True, text=True)
            assert last.returncode == 0, last.stderr
            paid = sum(step(call) == "scoring" for call in provider.calls[calls:])
            print(f"Round {seed + 1} finished: {board_of(workspace, 'team')['judged']} verdicts, {paid} scoring calls.")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1)
