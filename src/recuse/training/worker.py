"""One rank of a training job: `python -m recuse.training.worker FOLDER`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock

from recuse.environment import prepare_environment
from recuse.errors import BadInput, RecuseError
from recuse.files import write_text
from recuse.training.job import Job


def main() -> None:
    prepare_environment()  # a launcher passes few variables to other nodes
    job = Job(Path(sys.argv[1]))
    if job.settings.launch.zero_stage is None:
        sys.modules["deepspeed"] = None  # type: ignore[assignment]  # Accelerate would take seconds to load it
    with FileLock(job.worker_lock) if os.environ.get("RANK", "0") == "0" else nullcontext():
        from recuse.training.grpo import train

        try:
            train(job)
        except RecuseError as error:
            write_text(job.bad_input if isinstance(error, BadInput) else job.failure, str(error))
            sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
