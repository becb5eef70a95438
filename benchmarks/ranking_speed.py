"""Times ratings with intervals beside evalica's bootstrap in one process, then `recuse rank` on large tables.

python benchmarks/ranking_speed.py LLMFAO_CROWD_COMPARISONS_CSV
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import evalica
import numpy as np
import pandas as pd
from scipy.special import expit

from recuse import rank


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return np.median(times)


def beside_evalica(path):
    frame = pd.read_csv(path, keep_default_na=False)
    winners = frame["winner"].map({"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw})
    votes = frame["left"], frame["right"], winners
    # Its default, BCa, adds a fit for every vote. The percentile method is its quickest.
    options = {"n_resamples": 1000, "bootstrap_method": "percentile", "random_state": 0}
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(lambda: evalica.bootstrap(evalica.bradley_terry, *votes, **options), 3)
    ours = seconds(lambda: rank(frame), 9)
    print(f"LLMFAO: evalica {theirs:.2f} s, recuse {ours:.3f} s, {theirs / ours:.0f} times as fast", flush=True)


def large_table(path, num_votes, num_tasks, num_models=200):
    rng = np.random.default_rng(0)
    strengths, a = rng.normal(0, 0.7, num_models), rng.integers(num_models, size=num_votes)
    b = (a + rng.integers(1, num_models, num_votes)) % num_models
    winner = np.where(rng.random(num_votes) < expit(strengths[a] - strengths[b]), "a", "b")
    columns = {"task": np.arange(num_votes) % num_tasks, "model_a": a, "model_b": b, "winner": winner, "rater": "judge"}
    pd.DataFrame(columns).to_csv(path, index=False)


def large_tables():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "votes.csv")
        command = [Path(sys.executable).with_name("recuse"), "rank", path, "--json"]
        # The jackknife works hardest when there are many tasks that each involve most models.
        for num_votes, num_tasks in ((10**5, 500), (10**6, 500), (10**6, 5000), (10**6, 10**6)):
            large_table(path, num_votes, num_tasks)
            before = os.times().children_user + os.times().children_system
            took = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)
            cpu = os.times().children_user + os.times().children_system - before
            print(
                f"{num_votes:,} votes, 200 models, {num_tasks:,} tasks: {took:.1f} s ({cpu:.1f} s of CPU)", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llmfao", type=Path)
    beside_evalica(parser.parse_args().llmfao)
    large_tables()
