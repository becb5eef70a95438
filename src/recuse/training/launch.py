"""Starts a job's workers, under DeepSpeed's launcher where the profile asks, and follows its journal."""

import json
import logging
import os
import socket
import sys
import time
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from recuse.config.training import LaunchSettings
from recuse.errors import BadInput, RecuseError
from recuse.processes import child_process
from recuse.training.job import Job, Step

if TYPE_CHECKING:
    import recuse.training.worker  # noqa: F401  (named here so that the train stage's code hash covers it)

logger = logging.getLogger(__name__)

WORKER = "recuse.training.worker"


def launch_command(launch: LaunchSettings, module: str = WORKER) -> tuple[list[str], dict[str, str]]:
    """The command that starts every rank, and what it adds to the environment."""
    # transformers would spread one process over every GPU, and DeepSpeed's --num_gpus ignores the user's choice.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(launch.processes))))
    # Where it names too few, the ranks run on the CPU or the check of devices refuses them.
    devices = (visible.split(",") + [""] * launch.processes)[: launch.processes]
    if launch.zero_stage is None:
        return [sys.executable, "-m", module], {"CUDA_VISIBLE_DEVICES": ",".join(devices)}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    common = ["--master_port", str(port), "--no_local_rank", "--log_level", "warning", "--module", module]
    if launch.hostfile:
        command = [sys.executable, "-m", "deepspeed.launcher.runner", "--hostfile", launch.hostfile, *common]
        # DeepSpeed passes these to other nodes on a command line, passwords and all, and no rank needs them.
        return command, {name: "" for name in os.environ if name.startswith("MLFLOW_TRACKING_")}
    # On one node the runner would load DeepSpeed only to start this, the launcher that it starts on each node.
    world = urlsafe_b64encode(json.dumps({"localhost": devices}).encode()).decode()
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // launch.processes)))
    command = [sys.executable, "-m", "deepspeed.launcher.launch", "--world_info", world, *common]
    return command, {"OMP_NUM_THREADS": threads}


def run_job(job: Job, module: str = WORKER) -> Iterator[Step]:
    """Every step of the run, first those that a killed run had saved, then each as it ends."""
    _wait_for_orphan(job)
    for note in (job.bad_input, job.failure):
        note.unlink(missing_ok=True)
    if job.is_over():
        yield from (step for step, _ in job.read())
        return
    job.rewind()
    if saved := job.saved_steps()[-1]:
        logger.info("Resuming from the checkpoint at step %d.", saved)
    command, variables = launch_command(job.settings.launch, module)
    offset, is_running = 0, True
    with FileLock(job.launcher_lock), child_process([*command, str(job.folder)], variables) as workers:
        while is_running:
            time.sleep(0.2)
            is_running = workers.poll() is None
            for step, offset in job.read(offset):  # noqa: B007, B020
                yield step
    if job.bad_input.exists():
        raise BadInput(job.bad_input.read_text(encoding="utf-8"))
    if workers.returncode or not job.is_over():
        cause = (
            job.failure.read_text(encoding="utf-8") if job.failure.exists() else f"Exit status {workers.returncode}."
        )
        raise RecuseError(f"Training stopped. {cause}\nRun it again to resume from step {job.saved_steps()[-1]}.")


def _wait_for_orphan(job: Job) -> None:
    lock = FileLock(job.worker_lock)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.warning("A killed run's %s process has not ended yet. Waiting for it.", WORKER)
        lock.acquire()
    lock.release()
