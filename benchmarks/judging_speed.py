"""Times `compare` and `judge` with the embedded judge, with each dimension of the job in turn made ten times larger.

    python benchmarks/judging_speed.py DATA [NAME]...

DATA holds lab/ and legalbench/. A NAME is the start of a job's name. Each job is a new process, so its time includes
starting Python and loading the models. The memos and their sources are cut from LAB runs outside the tuning part.
"""

import csv
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import cycle
from pathlib import Path

from meter import RECUSE, cost_of

from recuse.data import lab, legalbench
from recuse.files import write_records
from recuse.records import Problem

TASK = "extract-key-allegations-from-sec-enforcement-referral-notice"
SOURCE = "haiku-v5b"
FROM_PYTHON = """
import recuse, time
for a, b in ["01", "23", "02"]:
    started, cpu = time.perf_counter(), time.process_time()
    recuse.compare("task", f"{a}.md", f"{b}.md", documents="sources")
    print(f"{a} v {b}: {time.perf_counter() - started:.1f} s, {time.process_time() - cpu:.1f} CPU-s.", end=" ")
"""


class Corpus:
    def __init__(self, data: Path) -> None:
        self.task = next(data.glob(f"lab/tasks/*/{TASK}"))
        runs = {run.name: lab.read_deliverables(run) for run in sorted(data.glob(f"lab/results/{TASK}/*"))}
        self.source = next(text for name, text in runs.items() if name.startswith(SOURCE))
        self.lines = [line for text in runs.values() if text != self.source for line in text.splitlines() if line]
        self.rows = legalbench.read_folder(data / "legalbench", "lb")
        random.Random(0).shuffle(self.lines)
        random.Random(0).shuffle(self.rows)

    def sources(self) -> Iterator[str]:
        """One run on the task, then clauses and opinions that have nothing to do with it."""
        return cycle([*filter(None, self.source.splitlines()), *(d.text for row in self.rows for d in row.documents)])


def take(lines: Iterator[str], words: int) -> str:
    taken = []
    while words > 0:
        taken.append(next(lines))
        words -= len(taken[-1].split())
    return "\n\n".join(taken)


def write_responses(rows: Iterator[tuple[str, int, str]]) -> None:
    with Path("responses.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("task", "model", "response"), *rows])


def compare(corpus: Corpus, sources: int = 30_000, words: int = 4_000) -> list[str]:
    for folder in ("task", "sources"):
        Path(folder).mkdir()
    Path("task/task.json").write_bytes((corpus.task / "task.json").read_bytes())
    lines, memos = corpus.sources(), cycle(corpus.lines)
    for number in range(sources // 3_000):
        Path(f"sources/{number}.md").write_text(take(lines, 3_000))
    for number in range(4):
        Path(f"{number}.md").write_text(take(memos, words))
    return [RECUSE, "compare", "task", "0.md", "1.md", "--documents", "sources"]


def from_python(corpus: Corpus) -> list[str]:
    compare(corpus)
    return [sys.executable, "-c", FROM_PYTHON]


def judge(corpus: Corpus, tasks: int = 1, models: int = 2) -> list[str]:
    """Each task has 10,000 words of sources, and each response has 1,000."""
    lines, memos, task = cycle(corpus.source.splitlines()), cycle(corpus.lines), lab.read_task(corpus.task)
    problems = [
        Problem(**task.model_dump() | {"id": f"t{n}", "documents": [{"name": "a", "text": take(lines, 10_000)}]})
        for n in range(tasks)
    ]
    write_records(Path("tasks.jsonl"), problems)
    write_responses((problem.id, model, take(memos, 1_000)) for problem in problems for model in range(models))
    return [RECUSE, "judge", "tasks.jsonl", "responses.csv"]


def yes_no(corpus: Corpus, rows: int) -> list[str]:
    """Four contestants, each with a bare answer, as a trained model gives."""
    problems, rng = corpus.rows[:rows], random.Random(0)
    write_records(Path("tasks.jsonl"), problems)
    write_responses((p.id, model, f"Answer: {rng.choice(p.choices)}") for p in problems for model in range(4))
    return [RECUSE, "judge", "tasks.jsonl", "responses.csv"]


JOBS: dict[str, Callable[[Corpus], list[str]]] = {
    "compare, 400 words on 3,000": partial(compare, sources=3_000, words=400),
    "compare, 4,000 words on 30,000": compare,
    "compare, 4,000 words on 300,000": partial(compare, sources=300_000),
    "compare, 40,000 words on 30,000": partial(compare, words=40_000),
    "python, 4,000 words on 30,000": from_python,
    "judge, 1 task, 2 models": judge,
    "judge, 10 tasks, 2 models": partial(judge, tasks=10),
    "judge, 1 task, 20 models": partial(judge, models=20),
    "yes/no, 300 rows, 4 models": partial(yes_no, rows=300),
    "yes/no, 3,000 rows, 4 models": partial(yes_no, rows=3_000),
}
RERUN = ("judge, 1 task, 20 models", "yes/no, 3,000 rows, 4 models")


def timed(name: str, command: list[str]) -> None:
    cost = cost_of(*command)
    print(f"{name:33}{cost}  {cost.output.splitlines()[0]:.100}", flush=True)


def main(data: Path, names: tuple[str, ...]) -> None:
    corpus = Corpus(data.resolve())
    for name in (name for name in JOBS if name.startswith(names or "")):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            timed(name, command := JOBS[name](corpus))
            if name in RERUN:
                timed("  again, with everything stored", command)


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(sys.argv[2:]))
