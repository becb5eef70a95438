"""State that several processes share, in SQLite and in PostgreSQL."""

import json
import multiprocessing
import os
import shutil
import threading
import time
from collections import Counter, defaultdict
from itertools import combinations
from unittest.mock import Mock

import postgres
import pytest
import yaml
from fake_providers import FakeProvider, Hang, Raw
from filelock import FileLock
from hypothesis import example, given
from hypothesis import strategies as st
from review_support import join, matchup, review_all, site_at, stock
from scripted_judge import assignments, lawyer, step, task
from sqlalchemy import text
from support import ROOT, settings
from team_workers import command_line, halt_and_review

from recuse.errors import BadInput, Halted, RecuseError
from recuse.files import read_records, write_records
from recuse.judging.matches import Matches
from recuse.judging.panel import WORKERS_PER_CALL, Panel
from recuse.judging.recusal import Bench
from recuse.profiles import load_settings
from recuse.purge.stored import Stored
from recuse.purge.subject import Contents, Subject
from recuse.records import Halt, Response, Verdict
from recuse.redaction import read_secret, redact
from recuse.stages import handover
from recuse.stages.outputs import Outputs
from recuse.store.database import open_database, reading
from recuse.store.halts import Halts
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.reviews import read_reviews
from recuse.store.server import VARIABLE, server_url
from recuse.store.verdicts import Verdicts
from recuse.workspace import Workspace

HALT = Halt(training_id="t", profile="p", trigger="gdm", value=0, threshold=0.2, step=3, explanation="Low.")


@pytest.fixture(scope="module")
def server():
    if not postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres.running() as running:
        yield running


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def either(request, monkeypatch):
    if request.param == "PostgreSQL":
        monkeypatch.setenv(VARIABLE, request.getfixturevalue("server").create())
    return request.param


@pytest.fixture
def start():
    """Starts a function in a process of its own. They are forked from one that has loaded the libraries."""
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(
        ["recuse.cli.main", "recuse.judging.api", "recuse.providers.claude", "recuse.review.app", "psycopg"]
    )

    def start(function, *arguments):
        started.append(context.Process(target=function, args=(dict(os.environ), *arguments)))
        started[-1].start()
        return started[-1]

    start.barrier = context.Barrier
    yield start
    for process in started:
        process.kill()


def finish(*processes):
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0] * len(processes)


def test_processes_that_start_together_migrate_once_and_lose_nothing(either, start, tmp_path):
    # With a server, each has its own folder, as on separate machines, so no file lock helps.
    folders = [tmp_path / (str(number) if either == "PostgreSQL" else "shared") for number in range(4)]
    barrier = start.barrier(4, timeout=60)
    finish(*(start(halt_and_review, folder, number, barrier) for number, folder in enumerate(folders)))
    site = site_at(folders[0])
    (halt,) = Halts(site.database).cleared()
    told = [json.loads((tmp_path / f"{number}.json").read_text()) for number in range(4)]
    assert {each["step"] for each in told} == {halt.step}
    assert [each["name"] for each in told if each["cleared"]] == [halt.cleared_by]
    reviewed = Counter(review.matchup for review in read_reviews(site.database))
    assert (len(reviewed), set(reviewed.values())) == (12, {1})


def test_workers_share_a_job_and_take_over_from_one_that_is_killed(either, start, tmp_path):
    problems, models = [task(number) for number in range(3)], [f"model-{number}" for number in range(5)]
    texts = {model: f"Merit {number}. The deposit is $12,000." for number, model in enumerate(models)}
    write_records(tmp_path / "tasks.jsonl", problems)
    responses = [Response(problem_id=p.id, model=model, text=texts[model]) for p in problems for model in models]
    write_records(tmp_path / "responses.jsonl", responses)
    names = ["doomed", "one", "other"]
    answered, scoring, stuck, both = defaultdict(list), defaultdict(set), threading.Event(), threading.Event()
    not_yet = Raw(500, headers={"retry-after-ms": "100"})

    def script(call):
        """A call that is held would also hold up its worker's fact-checks, which the others may need."""
        worker = names[call.max_tokens - 1000]
        if step(call) == "scoring":
            scoring[worker].add(call.text)
            if worker == "doomed" and len(scoring[worker]) == WORKERS_PER_CALL:
                stuck.set()
                return Hang(60)
            if len(scoring) < len(names):
                return not_yet
            both.set()
        answered[step(call), call.text].append(worker)
        return lawyer(call)

    with FakeProvider(script) as provider:

        def worker(name):
            """The provider tells who calls by the limit on tokens."""
            given = assignments(provider, concurrency=1, attempts=1000, max_tokens=1000 + names.index(name))
            given += ["judging={traces: false, both_orders_share: 0, tool_calls_per_verifier: 0}"]
            output = name if either == "PostgreSQL" else "judged"
            command = ["judge", "tasks.jsonl", "responses.jsonl", "--json", "--output", output]
            return start(command_line, tmp_path, name, [*command, *(f"--set={each}" for each in given)])

        doomed = worker("doomed")
        assert stuck.wait(60)
        others = worker("one"), worker("other")
        assert both.wait(60)
        doomed.kill()
        finish(*others)

    assert {call: askers for call, askers in answered.items() if len(askers) > 1} == {}
    results = [json.loads((tmp_path / f"{name}.json").read_text()) for name in ("one", "other")]
    assert [(result["judged"], result["failed"]) for result in results] == [(30, 0)] * 2
    assert sum(30 - result["reused"] for result in results) == 30
    for result in results:
        verdicts = read_records(tmp_path / result["verdicts"], Verdict)
        found = [(v.problem_id, *sorted([v.model_a, v.model_b]), getattr(v, f"model_{v.outcome}")) for v in verdicts]
        assert found == [(problem.id, x, y, y) for problem in problems for x, y in combinations(models, 2)]


def test_a_workspace_takes_its_state_to_the_server_and_never_falls_back(server, tmp_path, monkeypatch):
    old = site_at(tmp_path)
    stock(old, matchup(1), matchup(2))
    review_all(old, "One", lambda assignment: {"outcome": "a"})
    Halts(old.database).add(HALT)
    monkeypatch.setenv(VARIABLE, server.create())
    for _ in range(2):
        engine = open_database(tmp_path / "state")
        (tmp_path / "state/database.txt").write_text("another server")
    assert read_reviews(engine, replaced=True) == read_reviews(old.database) != []
    assert Halts(engine).standing() == [HALT]
    assert Reviewers(engine).all() == [Reviewer(name="One")]
    monkeypatch.delenv(VARIABLE)
    with pytest.raises(BadInput, match=f"in PostgreSQL at another server. Set {VARIABLE}"):
        open_database(tmp_path / "state")


def test_the_review_app_and_purge_work_on_the_server(server, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, server.create("purged"))
    site = site_at(tmp_path)
    stock(site, matchup(1, a="A zygomatic\0 summary.", id="secret/1"), matchup(2, id="open/2"))
    person = join(site, "One")
    while url := person.next():
        reasons = "It is zygomatic." if "zygomatic" in person.read(url) else "It is plain."
        person.save(url, outcome="a", reasons=reasons, criteria_accepted=True, reasoning_accepted=True)

    def on_disk():
        server.execute("CHECKPOINT")
        return any(b"zygomatic" in path.read_bytes() for path in server.folder.glob("base/*/*"))

    assert on_disk()
    stored = Stored(site.database, "the server", Subject("secret", Contents(), Contents()))
    for removal in stored.removals():
        removal.apply()
    stored.finish()
    assert not on_disk()
    assert [review.answers.reasons for review in read_reviews(site.database)] == ["It is plain."]


def test_batches_of_verdicts_hold_few_locks_on_the_server_and_free_them(server, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, server.create())
    monkeypatch.setattr("recuse.store.verdicts.BATCH_SECONDS", 600)
    monkeypatch.setattr("recuse.store.verdicts.BATCH_ROWS", 3)
    problems, engine, held = [task(number) for number in range(7)], open_database(tmp_path), []
    responses = [Response(problem_id=p.id, model=model, text="") for p in problems for model in "xy"]

    def locks():
        with reading(engine) as connection:
            return connection.scalar(text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"))

    def compare(comparison):
        held.append(locks())
        names = {"problem_id": comparison.problem.id, "model_a": comparison.a.model, "model_b": comparison.b.model}
        return Verdict(**names, judge="embedded", judge_version="1", outcome="tie")

    panel, judge = Panel(settings(), tmp_path, engine), Mock(version="1", compare=compare)
    judge.name, panel.judge = "embedded", lambda name: judge
    matches = Matches(panel, Bench(panel.settings, models=dict.fromkeys("xy")), Verdicts(engine), problems, responses)
    matchups = [(problem.id, "x", "y") for problem in problems]
    assert matches.judge(matchups) == matches.judge(matchups)
    assert (held, locks()) == ([1, 2, 3, 1, 2, 3, 1], 0)


def test_a_lost_connection_is_made_again(server, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, server.create("restarted"))
    halts = Halts(open_database(tmp_path))
    server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'restarted'")
    assert halts.add(HALT) == HALT


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://team:wrong-s3cret@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgres://team@127.0.0.1:{port}/postgres?password=wrong-s3cret", "password authentication failed"),
        ("postgresql://team:wrong@s3cret@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("postgresql://team:s3cret/postgres", "must be postgresql://"),
        ("mysql://team:s3cret@127.0.0.1:{port}/postgres", "must be postgresql://"),
    ],
)
def test_no_error_shows_the_password(server, tmp_path, monkeypatch, url, said):
    monkeypatch.setenv(VARIABLE, url.format(port=server.port))
    with pytest.raises(RecuseError, match=said) as caught:
        open_database(tmp_path)
    assert "s3cret" not in str(caught.value)
    assert not (tmp_path / "database.txt").exists()


@given(st.text("ab@/:%?#&=!", max_size=8))
@example("://:@")
def test_any_password_is_hidden_in_a_url_and_is_never_read_as_the_host(signs):
    url = f"postgresql://team:s3{signs}cret@db.example:5432/recuse"
    assert redact(f"Cannot reach {url} now") == "Cannot reach postgresql://***@db.example:5432/recuse now"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, url)
        assert "cret" not in redact(f"The password s3{signs}cret was refused.")
        if "@" in signs:
            with pytest.raises(BadInput):
                server_url()
        else:
            assert server_url().host == "db.example"


def test_a_stage_runs_only_for_a_run_that_waits_and_stops_when_that_ends(tmp_path, monkeypatch):
    workspace, killed = Workspace.at(tmp_path), threading.Event()
    monkeypatch.setattr(handover, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(os, "kill", lambda *_: killed.set())
    Outputs(workspace).update_note(run_id="mine")
    with pytest.raises(RecuseError, match="No run in"), handover.on_behalf(workspace, "train", "mine"):
        pass
    with FileLock(workspace.lock_file) as held:
        with pytest.raises(RecuseError, match="No run in"), handover.on_behalf(workspace, "train", "an earlier one"):
            pass
        with handover.on_behalf(workspace, "train", "mine"), workspace.lock():
            time.sleep(0.1)
            assert (handover.is_at_work(workspace), killed.is_set()) == (True, False)
            held.release()
            assert killed.wait(5)
    assert not handover.is_at_work(workspace)
    Outputs(workspace).update_note(message="Halted.", exit_status=3)
    assert isinstance(handover.failure(workspace, "Lost."), Halted)


def test_the_examples_fit_the_settings_and_the_flows(tmp_path):
    shutil.copy(ROOT / "deploy/paper-16gpu.yaml", configs := shutil.copytree(ROOT / "configs", tmp_path / "configs"))
    lines = (ROOT / "deploy/hostfile").read_text().splitlines()
    slots = [int(line.partition("slots=")[2]) for line in lines if not line.startswith("#")]
    assert load_settings(configs, "paper-16gpu").launch.processes == sum(slots)
    for deployment in yaml.safe_load((ROOT / "prefect.yaml").read_bytes())["deployments"]:
        path, name = deployment["entrypoint"].split(":")
        signature = (ROOT / path).read_text().partition(f"def {name}(")[2].partition("->")[0]
        assert all(f"{parameter}:" in signature for parameter in deployment.get("parameters", ["name"]))


def test_a_key_is_hidden_whatever_its_variable_is_called(monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "first-value")
    monkeypatch.setenv("ACME_LOGIN", "second-value")
    assert read_secret("ACME_LOGIN") == "second-value"
    assert redact("Refused first-value and second-value.") == "Refused *** and ***."


def test_secrets_that_overlap_each_other_or_a_url_are_all_hidden(monkeypatch):
    for name, value in {"ONE_KEY": "first-shared", "OTHER_KEY": "shared-last", "PGPASSWORD": "password"}.items():
        monkeypatch.setenv(name, value)
    assert redact("Tried first-shared-last at http://db/?password=another") == "Tried *** at http://db/?***=***"
