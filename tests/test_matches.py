import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from itertools import combinations

import pytest
from fake_providers import FakeProvider, Raw
from scripted_judge import assignments, except_at, large_task, lawyer, matches_of, merit, step, task, unreliable
from sqlalchemy import text
from support import settings

from recuse.errors import BadInput, RecuseError
from recuse.files import read_records, write_records
from recuse.judging.matches import Matches, failures
from recuse.judging.panel import Panel
from recuse.judging.recusal import Bench
from recuse.providers import line
from recuse.providers.messages import Stopped
from recuse.records import Response, Verdict
from recuse.store.database import open_database
from recuse.store.verdicts import Verdicts, verdict_key

PLAIN = "judging.max_claims=0"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(line, "FIRST_BACKOFF_SECONDS", 0.001)


def answers(problems, **texts):
    return [Response(problem_id=p.id, model=model, text=text) for p in problems for model, text in texts.items()]


def play(server, folder, problems, responses, *overrides, **changes):
    with matches_of(server, folder, problems, responses, PLAIN, *overrides, **changes) as (matches, _):
        return matches.judge([(problem.id, "x", "y") for problem in problems])


def winner(verdict):
    return {"a": verdict.model_a, "b": verdict.model_b}.get(verdict.outcome)


def stored(state):
    with open_database(state).connect() as connection:
        return [Verdict.model_validate_json(row) for row in connection.scalars(text("SELECT record FROM verdicts"))]


def test_sides_are_drawn_from_the_seed(tmp_path):
    problems = [task(number) for number in range(30)]
    with FakeProvider(lawyer) as server:
        verdicts = play(server, tmp_path, problems, answers(problems, x="Merit 2", y="Merit 1"), provider="openai")
    assert 8 <= sum(verdict.model_a == "x" for verdict in verdicts) <= 22
    assert {winner(verdict) for verdict in verdicts} == {"x"}


def test_j1_failures_are_counted_by_cause_and_are_no_votes(tmp_path):
    problems = [task(number) for number in range(10)]
    responses = answers(problems, y="Merit 2") + answers(problems[:6], x="Merit 3") + answers(problems[6:], x="Merit 1")
    broken = {"Summarise lease 8.": "Both have their points.", "Summarise lease 9.": Raw(500)}
    with FakeProvider(except_at("scoring", lambda call: broken.get(call.section("instructions")))) as server:
        verdicts = play(server, tmp_path, problems, responses, attempts=2)
        assert Counter(map(winner, verdicts)) == {"x": 6, "y": 2, None: 2}
        assert [verdict.outcome for verdict in verdicts[8:]] == ["failed"] * 2
        assert failures(verdicts) == {"invalid": 1, "unavailable": 1}
        assert len(stored(tmp_path)) == 8
        server.script = lambda call: Raw(500)
        with pytest.raises(RecuseError, match=r"Every match-up failed \(10 unavailable\)"):
            failures(play(server, tmp_path / "again", problems, responses, attempts=1))


def test_j4_a_throttled_call_waits_and_gives_one_vote(tmp_path):
    throttled = [Raw(429, {"error": {"code": "rate_limit_exceeded"}}, {"retry-after": "2"})]
    with FakeProvider(except_at("scoring", lambda call: throttled and throttled.pop())) as server:
        play(server, tmp_path, [task()], answers([task()], x="Merit 2", y="Merit 1"), provider="openai")
    assert server.calls[-1].started - server.calls[-2].started >= 2
    assert list(map(winner, stored(tmp_path))) == ["x"]


def test_j4_a_spent_quota_keeps_five_votes_and_a_rerun_judges_the_other_five(tmp_path):
    problems, allowed = [task(number) for number in range(10)], iter(range(5))
    responses, spent = answers(problems, x="Merit 2", y="Merit 1"), Raw(429, {"error": {"type": "insufficient_quota"}})
    with FakeProvider(except_at("scoring", lambda call: spent if next(allowed, None) is None else None)) as server:
        with pytest.raises(Stopped, match=r"quota .* insufficient_quota"):
            play(server, tmp_path, problems, responses, provider="openai", concurrency=1)
        assert (len(stored(tmp_path)), Counter(map(step, server.calls))["scoring"]) == (5, 6)
        server.script = lawyer
        assert len(play(server, tmp_path, problems, responses, provider="openai")) == len(stored(tmp_path)) == 10
    assert Counter(map(step, server.calls)) == {"rubric": 10, "scoring": 11}


def test_j5_only_a_change_makes_a_fresh_call(tmp_path):
    def fresh(problem=None, x="Merit 2", **changes):
        problems, before = [problem or task()], len(server.calls)
        (verdict,) = play(server, tmp_path, problems, answers(problems, x=x, y="Merit 1"), provider="gemini", **changes)
        versions.append(verdict.judge_version)
        return list(map(step, server.calls[before:]))

    versions = []
    with FakeProvider(lawyer) as server:
        assert fresh() == ["rubric", "scoring"]
        assert fresh() == fresh(task(origin="moved.csv, row 7")) == fresh(concurrency=2) == []
        assert fresh(x="Merit 3") == ["scoring"]
        assert fresh(task(instructions="Critique it.")) == fresh(task(documents=())) == ["rubric", "scoring"]
        assert fresh(task(rubric=("States the rent.",))) == ["tags", "scoring"]
        assert len(set(versions)) == 1
        assert fresh(model="gemini-4") == fresh(temperature=0.5) == ["rubric", "scoring"]
    assert len(set(versions)) == 3


def test_a_missing_response_is_no_loss(tmp_path):
    problems = [task(0), task(1)]
    with FakeProvider(lawyer) as server:
        verdicts = play(server, tmp_path, problems, answers(problems, x="Merit 2") + answers(problems[:1], y="Merit 1"))
    assert (verdicts[1].outcome, verdicts[1].failure) == ("failed", "y has no response to t1")


def test_one_forbidden_task_stops_the_run_before_any_call(tmp_path):
    problems = [task(0), task(1, providers=("bedrock",))]
    with FakeProvider(lawyer) as server, pytest.raises(BadInput, match="t1 may not be sent to anthropic"):
        play(server, tmp_path, problems, answers(problems, x="Merit 2", y="Merit 1"))
    assert not server.calls


def test_no_verdict_is_lost_doubled_or_invented_by_faults_or_a_kill(tmp_path):
    """A third of the calls fail. The command is killed as it waits for its 15th score, and is run again."""
    problems, models = [task(number) for number in range(3)], [f"model-{number}" for number in range(5)]
    texts = {model: f"Merit {number}. The deposit is $12,000." for number, model in enumerate(models)}
    write_records(tmp_path / "tasks.jsonl", problems)
    write_records(tmp_path / "responses.jsonl", answers(problems, **texts))
    scored, midway, killed = [], threading.Event(), threading.Event()

    def counting(call):
        scored.append((call.section("instructions"), *sorted(call.section(f"response_{side}") for side in "ab")))
        if len(scored) >= 15:
            midway.set()
            killed.wait(120)

    with FakeProvider(unreliable(except_at("scoring", counting), 1 / 3, hang=2)) as server:
        given = [*assignments(server, timeout=1.5, attempts=20), "judging.traces=false", "judging.both_orders_share=0"]
        quick = "from recuse.providers import line; line.FIRST_BACKOFF_SECONDS = 0.001"
        command = [sys.executable, "-c", f"{quick}; from recuse.cli.main import app; app()", "judge", "--json"]
        command += ["tasks.jsonl", "responses.jsonl", *(f"--set={assignment}" for assignment in given)]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            reached = midway.wait(120)
            while reached and process.poll() is None and not stored(tmp_path / "judged/state"):
                time.sleep(0.02)  # a commit can take longer than many calls
            process.send_signal(signal.SIGKILL)
        killed.set()
        kept, asked_before = stored(tmp_path / "judged/state"), len(scored)
        assert reached
        assert 0 < len(kept) < 30
        for _ in range(4):  # four bad replies in a row fail a match-up, which the next run takes up
            if json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)["failed"] == 0:
                break
    verdicts = read_records(tmp_path / "judged/verdicts.jsonl", Verdict)
    expected = [(problem.id, x, y, y) for problem in problems for x, y in combinations(models, 2)]
    for found in (verdicts, stored(tmp_path / "judged/state")):
        assert sorted((v.problem_id, *sorted([v.model_a, v.model_b]), winner(v)) for v in found) == expected
    assert all(verdict in verdicts for verdict in kept)
    done = {(v.problem_id[1:], *sorted(int(model[-1]) for model in (v.model_a, v.model_b))) for v in kept}
    assert not done & {(asked[-2], merit(a), merit(b)) for asked, a, b in scored[asked_before:]}


def test_reuse_cuts_the_input_of_a_round_robin_to_under_a_quarter(tmp_path):
    problem, responses = large_task()
    matchups = [(problem.id, x.model, y.model) for x, y in combinations(responses, 2)]

    def input_cost(folder, matchups, **changes):
        with (
            FakeProvider(lawyer) as server,
            matches_of(server, folder, [problem], responses, **changes) as (matches, _),
        ):
            assert not failures(matches.judge(matchups))
        return server.usage["input"] + 1.25 * server.usage["cache_write"] + 0.1 * server.usage["cache_read"]

    alone = input_cost(tmp_path / "alone", matchups[:1], provider="openai", prompt_caching=False)
    assert input_cost(tmp_path / "together", matchups, provider="openai") < alone * len(matchups) / 4


def test_free_verdicts_share_a_commit_and_stay_claimed_until_it_even_when_the_run_stops(tmp_path, monkeypatch):
    monkeypatch.setattr("recuse.store.verdicts.BATCH_SECONDS", 60)
    problems, engine = [task().model_copy(update={"id": f"t{n}"}) for n in range(6)], open_database(tmp_path)
    panel, store, keys = Panel(settings(), tmp_path, engine), Verdicts(engine), []

    class Free:
        name, version = "embedded", "1"

        def compare(self, comparison):
            if comparison.problem.id == "t5":
                assert not store.get_all(keys)
                assert not any(map(is_free, keys))
                raise Stopped("Enough.")
            keys.append(verdict_key(self, comparison))
            names = {"problem_id": comparison.problem.id, "model_a": comparison.a.model, "model_b": comparison.b.model}
            return Verdict(**names, judge=self.name, judge_version=self.version, outcome="tie")

    def is_free(key):
        with panel.work.claim(key) as is_mine:
            return is_mine

    monkeypatch.setattr(panel, "judge", lambda name: Free())
    bench = Bench(panel.settings, models=dict.fromkeys("xy"))
    with pytest.raises(Stopped):
        Matches(panel, bench, store, problems, answers(problems, x="", y="")).judge([(p.id, *"xy") for p in problems])
    assert len(store.get_all(keys)) == 5
    assert all(map(is_free, keys))
