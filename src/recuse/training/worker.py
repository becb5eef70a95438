"""One rank of a training job: `python -m recuse.training.worker FOLDER`."""

import os
import signal
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock

from recuse.environment import prepare_environment
from recuse.errors import BadInput, RecuseError
from recuse.files import write_text
from recuse.training.job import Job


def main() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a background run
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches the run too, which reports it
    prepare_environment()  # a launcher passes few variables to other nodes
    job = Job(Path(sys.argv[1]))
    if job.settings.launch.zero_stage is None:
        sys.modules["deepspeed"] = None  # type: ignore[assignment]  # Accelerate would take seconds to load it
    if is_first := os.environ.get("RANK", "0") == "0":
        threading.Thread(target=_end_with_launcher, args=[job], daemon=True).start()
    with FileLock(job.worker_lock) if is_first else nullcontext():
        from recuse.training.grpo import train

        try:
            train(job)
        except RecuseError as error:
            write_text(job.bad_input if isinstance(error, BadInput) else job.failure, str(error))
            sys.exit(error.exit_status)


def _end_with_launcher(job: Job) -> None:
    """One that is killed cannot stop its workers. DeepSpeed ends the other ranks when this one goes."""
    with FileLock(job.launcher_lock, poll_interval=0.5):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
