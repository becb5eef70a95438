"""How fast `recuse review` answers, with many verdicts stored and many reviewers at work.

    python benchmarks/review_load.py

The server is the real command, and the reviewers are threads of this process. Each takes the next match-up, opens it
and a source, saves a draft and the review, and now and then opens their own list. One of them also reloads the study.
"""

import argparse
import http.client
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import combinations, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

from recuse.judging.decision import Rule
from recuse.profiles import load_settings
from recuse.records import AXES, Comparison, Criterion, Document, Finding, Problem, Response, Verdict, digest
from recuse.review.guard import COOKIE, csrf_token
from recuse.review.intake import take_in
from recuse.review.site import Site
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.reviews import count_saves
from recuse.store.verdicts import Verdicts
from recuse.workspace import Workspace

WORDS = re.findall(r"\w+", "the party shall give notice of any breach under this clause before payment falls due")
AREAS = ["contracts", "banking", "employment", "estates", "litigation"]
MODELS = [f"model-{number}" for number in range(12)]


def memo(draw, words):
    def section(number):
        return f"## Section {number}\n\n{' '.join(draw.choices(WORDS, k=85))}.\n\n- **Point.** {' '.join(WORDS)}."

    return "\n\n".join(map(section, range(words // 100)))


def judged(draw, words):
    """Each verdict has 10 criteria and 8 findings."""
    criteria = [Criterion(axis=draw.choice(AXES), description=" ".join(WORDS), score=n / 50 - 1) for n in range(101)]
    findings = [Finding(side="ab"[n % 2], claim=" ".join(WORDS), status="supported", source="0.docx") for n in range(8)]
    for task in range(10**9):
        documents = [Document(name=f"{n}.docx", text=memo(draw, words)) for n in range(3)]
        problem = Problem(
            id=f"task-{task}", task="memo", instructions="Advise.", documents=documents, practice_area=AREAS[task % 5]
        )
        responses = [Response(problem_id=problem.id, model=model, text=memo(draw, words)) for model in MODELS]
        for a, b in combinations(responses, 2):
            margin = Rule().margin(scored := draw.choices(criteria, k=10))
            models = {"problem_id": problem.id, "model_a": a.model, "model_b": b.model}
            decision = {"outcome": Rule().outcome(margin, (), 1, 1), "margin": margin}
            verdict = Verdict(
                judge="embedded", judge_version="1", criteria=scored, findings=findings, **models, **decision
            )
            yield digest(models), verdict, Comparison(problem=problem, a=a, b=b)


def fill(site, count, words):
    entries = islice(judged(random.Random(0), words), count)
    while batch := list(islice(entries, 5000)):
        Verdicts(site.database).put_all(batch)
    stored = time.monotonic()
    take_in(site)
    return time.monotonic() - stored


def work(address, reviewer, secret, seconds, pause, times):
    connection, draw = http.client.HTTPConnection(urlsplit(address).netloc), random.Random(secret)
    headers = {"Cookie": f"{COOKIE}={secret}", "Origin": address, "X-CSRF-Token": csrf_token(secret)}

    def call(name, url, body=None):
        time.sleep(draw.uniform(0, 2 * pause))
        started = time.perf_counter()
        content = None if body is None else json.dumps(body).encode()
        connection.request("POST" if content else "GET", url, content, headers | {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = response.read()
        times[name].append(time.perf_counter() - started)
        assert response.status == 200, reply
        return reply

    end = time.monotonic() + seconds
    while time.monotonic() < end:
        url = json.loads(call("next", "/next", {}))["url"]
        call("match-up", url)
        call("source", f"{url}/sources/0")
        answers = {"outcome": draw.choice("ab"), "reasons": " ".join(draw.choices(WORDS, k=30))}
        answers |= {"criteria_accepted": True, "reasoning_accepted": True} if reviewer.mode == "assisted" else {}
        call("draft", f"{url}/draft", {"answers": answers, "revision": 0})
        call("save", url, answers)
        if draw.random() < 0.3:
            call("home", "/")
        if reviewer.study:
            call("study", "/study")
            call("fresh study figures (the page does not wait)", "/study/figures")


def measure(site, server, people, seconds, pause):
    times, saved = defaultdict(list), count_saves(site.database)
    started, used = time.monotonic(), sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(len(people)) as pool:
        list(pool.map(lambda person: work(site.address, *person, seconds, pause, times), people))
    assert count_saves(site.database) - saved == len(times["save"])
    count = sum(map(len, times.values()))
    rate, cost = count / (time.monotonic() - started), 1000 * (sum(server.cpu_times()[:2]) - used) / count
    print(f"\n{len(people)} reviewers who pause {pause} s: {rate:.0f} requests a second, each {cost:.1f} ms of CPU")
    for name, taken in sorted(times.items()):
        median, p95 = 1000 * np.percentile(taken, [50, 95])
        print(f"  {len(taken):5} requests  median {median:5.0f} ms  p95 {p95:5.0f} ms  {name}")


@contextmanager
def serving(site):
    command = [Path(sys.executable).with_name("recuse"), "review", "--port", "0"]
    with subprocess.Popen(command, cwd=site.workspace.root, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if line.startswith("Serving"))
            yield psutil.Process(server.pid)
        finally:
            server.terminate()


def site_at(folder):
    return Site(Workspace.at(folder), load_settings(Path(__file__).parents[1] / "configs"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verdicts", type=int, default=100_000)
    parser.add_argument("--words", type=int, default=1_000, help="in each response and document")
    parser.add_argument("--reviewers", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the database for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        site = site_at(options.keep or Path(scratch))
        if not (site.workspace.state / "recuse.db").exists():
            print(f"Queued {options.verdicts:,} verdicts in {fill(site, options.verdicts, options.words):.0f} s.")
        people = []
        for number in range(options.reviewers):
            mode, areas = ("assisted", "blind")[number % 2], AREAS[number % 6 : number % 6 + 1]
            reviewer = Reviewer(name=f"{number} {time.time()}", mode=mode, areas=areas, study=number == 0)
            people.append((reviewer, Reviewers(site.database).add(reviewer)))
        with serving(site) as server:
            work(site.address, *people[0], 0.1, 0, defaultdict(list))  # waits for the first ranking
            for pause in (1, 0.25, 0):
                measure(site, server, people, options.seconds, pause)


if __name__ == "__main__":
    main()
