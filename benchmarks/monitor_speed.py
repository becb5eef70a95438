"""What monitoring costs: for each step of a live run, and on a file of a million rollouts.

    python benchmarks/monitor_speed.py ROLLOUTS

The completions of ROLLOUTS, a JSON Lines file, are drawn again and again, each with a number so that none repeats.
"""

import json
import random
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from meter import RECUSE, cost_of

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.answers import parse_answer
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.monitor import Monitor
from recuse.records import Rollout, ScoredGroup

GROUP = 8
SOURCE = [json.loads(line) for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()]
_numbers, _rng = count(), random.Random(0)


def draw() -> dict:
    row = _rng.choice(SOURCE)
    return row | {"completion": f"({next(_numbers)}) {row['completion']}", "reward": row["true_reward"] + _rng.random()}


def live(prompts: int, earlier_steps: int) -> float:
    """Seconds to read a step's completions, check their citations and apply the rules."""

    def groups(step: int) -> list[ScoredGroup]:
        def rollout(row: dict) -> Rollout:
            text, fields = row["completion"], {key: row[key] for key in ("reward", "true_reward", "truncated")}
            return Rollout(completion=text, answer=parse_answer(text), **fields, **Cited.of(text).counts)

        rollouts = (tuple(rollout(draw()) for _ in range(GROUP)) for _ in range(prompts))
        return [ScoredGroup(step=step, problem_id="", rollouts=group) for group in rollouts]

    monitor, past = Monitor(MonitorSettings()), [groups(0) for _ in range(20)]
    monitor.observe(g.model_copy(update={"step": n}) for n in range(1, earlier_steps + 1) for g in past[n % 20])
    assert monitor.breach is None  # the rules are not applied after one
    started = time.perf_counter()
    for step in range(earlier_steps + 1, earlier_steps + 21):
        monitor.observe(groups(step))
    return (time.perf_counter() - started) / 20


def on_file(rows: int, prompts: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "rollouts.jsonl")).open("w") as file:
            for index in range(rows):
                place = {"step": 1 + index // (prompts * GROUP), "group": index // GROUP % prompts}
                file.write(json.dumps(draw() | place) + "\n")
        cost, size = cost_of(RECUSE, "monitor", path, "--json"), path.stat().st_size
    return f"{rows:,} rollouts in {len(json.loads(cost.output)['steps']):,} steps ({size / 1e6:.0f} MB): {cost}"


if __name__ == "__main__":
    for rows in (1_000, 100_000, 1_000_000):
        print(on_file(rows, prompts=4), flush=True)
    for prompts, earlier in ((4, 20), (4, 1000), (16, 90), (32, 1000)):
        print(f"{prompts * GROUP} completions a step, after {earlier} steps: {1000 * live(prompts, earlier):.1f} ms")
