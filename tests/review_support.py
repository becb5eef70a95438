"""A review site with scripted verdicts, and reviewers who use it over HTTP."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from starlette.testclient import TestClient
from support import settings

from recuse.judging.decision import Rule
from recuse.records import Comparison, Criterion, Document, Finding, Problem, Response, Verdict, digest
from recuse.review.app import create_app
from recuse.review.background import Background
from recuse.review.intake import take_in
from recuse.review.queue import next_assignment
from recuse.review.server import listen, server_for
from recuse.review.site import Site
from recuse.store.answers import Answers
from recuse.store.database import reading
from recuse.store.matchups import matchup_id
from recuse.store.queue import find_assignment
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.reviews import other_side, save_review
from recuse.store.verdicts import Verdicts
from recuse.workspace import Workspace

MODELS = ("acme/falcon-7b", "zenith-large-2")
JUDGE_REASONS = "The judge finds the figures decisive."
ACCEPT = {"criteria_accepted": True, "reasoning_accepted": True}


def site_at(folder, *overrides):
    return Site(Workspace.at(folder), settings(*overrides))


def matchup(number=0, a=None, b=None, models=MODELS, **fields):
    lease = Document(name="lease.txt", text="The rent is $4,000.")
    given = {"id": f"p{number}", "task": "lease", "instructions": f"Summarise lease {number}.", "choices": ()}
    problem = Problem(**given | {"documents": (lease,)} | fields)
    texts = a or f"The first summary of {number}.", b or f"The second summary of {number}."
    a, b = (Response(problem_id=problem.id, model=m, text=text) for m, text in zip(models, texts, strict=True))
    return Comparison(problem=problem, a=a, b=b)


def verdict_on(comparison, score=0.5, **fields):
    criteria = [Criterion(axis=axis, description=f"Scripted {axis}.", score=score) for axis in ("accuracy", "style")]
    given = {
        "problem_id": comparison.problem.id,
        "model_a": comparison.a.model,
        "model_b": comparison.b.model,
        "judge": "embedded",
        "judge_version": "scripted",
        "outcome": Rule().outcome(score, (), None, None),
        "margin": score,
        "criteria": criteria,
        "reasons": JUDGE_REASONS,
        "matchup": matchup_id(comparison),
    }
    return Verdict(**given | fields)


def critical(side="a", claim="summary", **fields):
    return Finding(side=side, claim=claim, status="contradicted", critical=True, **fields)


def stock(site, *entries):
    """Each entry is a comparison, or a comparison and its verdict."""
    pairs = [(entry, verdict_on(entry)) if isinstance(entry, Comparison) else entry for entry in entries]
    Verdicts(site.database).put_all((digest(v.model_dump()), v, comparison) for comparison, v in pairs)
    take_in(site)


def enrol(site, name, **fields):
    return Reviewers(site.database).add(Reviewer(name=name, **fields))


def review_all(site, name, answer, **fields):
    """Works through the queue without HTTP. `answer(assignment)` gives the fields of each review."""
    enrol(site, name, **fields)
    reviewer, draw = Reviewer(name=name, **fields), random.Random(name)
    while key := next_assignment(site, reviewer, {}, draw):
        with reading(site.database) as connection:
            assignment = find_assignment(connection, reviewer, key)
        save_review(site.database, assignment, Answers(**answer(assignment)))


def as_shown(assignment, choice):
    """A choice in the verdict's order, in the order that the reviewer sees."""
    return other_side(choice) if assignment.swapped else choice


def in_thread(site):
    return Background(site, lambda: ThreadPoolExecutor(1))


def app_of(site):
    return create_app(site, in_thread(site))


@contextmanager
def serving(site):
    with listen(site, "127.0.0.1", 0) as listener:
        server = server_for(site, in_thread(site))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Person:
    """Signed in to an app, or to a server at an address."""

    def __init__(self, place, secret, **options):
        remote = isinstance(place, str)
        self.http = (
            httpx.Client(base_url=place, trust_env=False, timeout=60, **options) if remote else TestClient(place)
        )
        self.http.headers["origin"] = place if remote else "http://testserver"
        self.signed_in = self.http.post("/signin", json={"secret": secret})
        assert self.signed_in.status_code == 200, self.signed_in.text
        self.http.headers["x-csrf-token"] = re.search(r'name="csrf" content="(\w+)"', self.read("/"))[1]

    def read(self, url):
        response = self.http.get(url)
        assert response.status_code == 200, response.text
        return response.text

    def next(self):
        url = self.http.post("/next").json()["url"]
        return url if url.startswith("/review/") else None

    def save(self, url, status=200, **answers):
        response = self.http.post(url, json={"reasons": "It is more accurate."} | answers)
        assert response.status_code == status, response.text
        return response.json()

    def prefer(self, url, words, **answers):
        """Chooses the response that holds these words, wherever it is shown."""
        on_the_left = words in self.read(url).partition('id="response-b"')[0].partition('id="response-a"')[2]
        return self.save(url, outcome="a" if on_the_left else "b", **answers)


def join(site, name, **fields):
    return Person(app_of(site), enrol(site, name, **fields))
