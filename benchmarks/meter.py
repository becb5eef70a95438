"""Times a command. A child's peak memory starts at its parent's, so this file also runs as a bare Python between."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

RECUSE = str(Path(sys.executable).with_name("recuse"))
HALTED = 3


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.cpu_seconds:6.2f} s of CPU {self.megabytes:5.0f} MB"


def cost_of(*command: str | Path) -> Cost:
    return Cost(*json.loads(subprocess.check_output([sys.executable, __file__, *command])))


if __name__ == "__main__":
    started = time.perf_counter()
    done = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=False)
    seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, HALTED):
        sys.exit(done.stdout + done.stderr)
    print(json.dumps(Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, done.stdout)))
