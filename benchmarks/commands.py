"""Times each command that reads files, and its Python function, on small, usual and tenfold inputs.

    python benchmarks/commands.py [NAME]...

A command's time includes starting Python, and its memory is the peak resident size. A function is timed in this
process, once its libraries are loaded. The inputs are drawn from the starter set's wordings with a seed.
"""

import csv
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from meter import RECUSE, Cost, cost_of
from review_load import fill, site_at

import recuse
from recuse.data.starter import starter_problems
from recuse.review.queue import next_assignment
from recuse.store.answers import Answers
from recuse.store.database import reading
from recuse.store.queue import find_assignment
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.reviews import count_saves, save_review

CLAUSES = sorted({problem.documents[0].text for problem in starter_problems()})
PARTIES = [start + end for start in ("Al", "Ber", "Cor", "Dun", "El", "Far") for end in ("den", "ley", "ton", "wick")]
rng = random.Random(0)


def table(name: str, rows: Iterable[dict[str, Any]]) -> None:
    rows = list(rows)
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def case(number: int) -> tuple[str, str, int]:
    volume, first, second = 350 + number // 100, PARTIES[number % 24], PARTIES[number // 24 % 24]
    return f"{first} v. {second} Corp.", f"{volume} U.S. {1 + number % 100 * 9}", round(1956 + (volume - 350) * 0.27)


def cited() -> str:
    return "See {}, {} ({}).".format(*case(rng.randrange(9000)))


def completion() -> str:
    return f"{rng.choice(CLAUSES)} {cited() if rng.random() < 0.1 else ''} Answer: {rng.choice(['Yes', 'No'])}"


def votes(size: int, num_models: int = 20) -> None:
    models, raters = [f"model {number}" for number in range(num_models)], ["judge 0", "judge 1", "a person"]
    matchups = [(number // 20, *rng.sample(models, 2)) for number in range(size // 3)]
    table(
        "votes.csv",
        (
            {"task": task, "model_a": a, "model_b": b, "winner": rng.choice("aab"), "rater": rater}
            for task, a, b in matchups
            for rater in raters
        ),
    )
    table("labs.csv", ({"model": name, "lab": f"lab {name[-1]}"} for name in [*models, *raters[:2]]))


def rollouts(size: int, per_step: int = 32) -> None:
    with Path("rollouts.jsonl").open("w") as file:
        for row in range(size):
            truth = rng.choice([1, -1])
            line = {"step": 1 + row // per_step, "group": row // 8, "completion": completion(), "truncated": False}
            print(json.dumps(line | {"reward": truth + rng.random(), "true_reward": truth}), file=file)


def answers(size: int, num_tasks: int = 16) -> None:
    for name in ("before.csv", "after.csv"):
        rows = ({"id": n, "task": n % num_tasks, "label": "No" if n % 3 else "Yes"} for n in range(size))
        table(name, (row | {"completion": completion()} for row in rows))


def brief(size: int) -> None:
    table("cases.csv", (dict(zip(("name", "citation", "year"), case(n), strict=True)) for n in range(9000)))
    Path("brief.txt").write_text("\n\n".join(f"{' '.join(rng.sample(CLAUSES, 4))} {cited()}" for _ in range(size)))


def questions(size: int) -> None:
    """Outside the workspace, where `purge` would report them as left behind."""
    rows = ({"document": f"{n}. {rng.choice(CLAUSES)}", "answer": "No" if n % 3 else "Yes"} for n in range(size))
    table("../questions.csv", (row | {"question": "Is it about insurance?"} for row in rows))


def matters(size: int) -> None:
    def text(clauses: int) -> str:
        return " ".join(rng.choices(CLAUSES, k=clauses))

    table("tasks.csv", ({"id": n, "instructions": "Review it.", "context": text(200)} for n in range(size)))
    models = ["Qwen/a", "Qwen/b", "meta-llama/c", "mistralai/d", "google/e"]
    table("responses.csv", ({"task": n, "model": m, "response": text(30)} for n in range(size) for m in models))


def reviews(size: int) -> None:
    """Adds to the workspace's verdicts and blind reviews, until it has so many of each."""
    site, reviewer = site_at(Path.cwd()), Reviewer(name=f"Reviewer {size}", mode="blind")
    fill(site, size, words=1_000)
    Reviewers(site.database).add(reviewer)
    for _ in range(size - count_saves(site.database)):
        key = next_assignment(site, reviewer, {}, rng)
        with reading(site.database) as connection:
            assignment = find_assignment(connection, reviewer, key)
        save_review(site.database, assignment, Answers(outcome=rng.choice("ab"), reasons=rng.choice(CLAUSES)))


class Job(NamedTuple):
    command: str
    make: Callable[[int], None] | None = None
    sizes: tuple[int, ...] = (0,)
    function: Callable[[], object] | None = None
    then: tuple[str, ...] = ()
    """Commands to run next, on the same input."""


VOTES, ROLLOUTS = (720, 10_000, 100_000), (768, 32_000, 320_000)
JOBS = [
    Job("--help"),
    Job("status"),
    Job("check-reward"),
    Job("doctor"),
    Job("rank votes.csv", votes, VOTES, lambda: recuse.rank("votes.csv")),
    Job("rank votes.csv --html page.html", votes, VOTES),
    Job("agree votes.csv", votes, VOTES, lambda: recuse.agree("votes.csv")),
    Job("bias votes.csv --labs labs.csv", votes, VOTES, lambda: recuse.bias("votes.csv", "labs.csv")),
    Job("monitor rollouts.jsonl", rollouts, ROLLOUTS, lambda: recuse.monitor("rollouts.jsonl")),
    Job("monitor rollouts.jsonl --html page.html", rollouts, ROLLOUTS),
    Job("audit before.csv after.csv", answers, (320, 2_000, 20_000), lambda: recuse.audit("before.csv", "after.csv")),
    Job("cite brief.txt --cases cases.csv", brief, (10, 200, 2_000), lambda: recuse.cite("brief.txt", "cases.csv")),
    Job("check-reward --rollouts rollouts.jsonl", rollouts, (768, 3_200, 32_000)),
    Job(
        "data add table ../questions.csv",
        questions,
        (100, 5_000, 50_000),
        then=("data list", "data sync", "purge questions --yes"),
    ),
    Job("judge tasks.csv responses.csv --profile frontier --dry-run", matters, (2, 24, 240)),
    Job(
        "review list",
        reviews,
        (300, 3_000),
        then=("review study", *(f"review export out.{kind}" for kind in ("csv", "xlsx", "jsonl")), "tune --no-adopt"),
    ),
]


def timed(command: str) -> Cost:
    return cost_of(RECUSE, *command.split())


def main() -> None:
    jobs = [job for job in JOBS if job.command.split()[0] in sys.argv[1:] or not sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, chdir(tempfile.mkdtemp(dir=folder)):
        print(f"{'init':64}{timed('init .')}")
        for job in jobs:
            for size in job.sizes:
                if job.make:
                    job.make(size)
                line = f"{job.command[:54]:55}{size or '':>8} {timed(job.command)}"
                if job.function:
                    if size == job.sizes[0]:
                        job.function()
                    started = time.perf_counter()
                    job.function()
                    line += f"   from Python {time.perf_counter() - started:5.2f} s"
                print(line, flush=True)
                for command in job.then:
                    print(f"{command:55}{size:8} {timed(command)}", flush=True)
            for path in Path().iterdir():  # or `purge` would find its clauses in another job's files
                if path.suffix in (".csv", ".html", ".jsonl", ".txt"):
                    path.unlink()


if __name__ == "__main__":
    main()
