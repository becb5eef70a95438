from collections import Counter

import pytest
from support import problem, settings

from recuse.errors import BadInput, RecuseError
from recuse.judging.matches import judge_matches
from recuse.judging.recusal import Bench
from recuse.records import Response, Verdict
from recuse.store.database import open_database
from recuse.store.verdicts import Verdicts

BASE, RIVAL = "SmolLM2-135M-Instruct", "constant answer"


def judge_of(name, owner, reserve=False):
    return f"judges.{name}={{entailment_model: {owner}/nli, retrieval_model: {owner}/search, reserve: {reserve}}}"


def sitting(bench, a, b):
    return Counter(bench.judge_for(f"p{number}", a, b) for number in range(200))


def test_a_judge_never_sits_on_its_own_lab_and_the_reserve_only_when_needed():
    bench = Bench(
        settings(
            "contestants.phi.model=microsoft/phi-4",
            "contestants.gemma.model=google/gemma-3",
            judge_of("google", "Google"),
            judge_of("spare", "facebook", reserve=True),
        )
    )
    assert sitting(bench, BASE, "phi") == {"google": 200}
    assert sitting(bench, "gemma", "checkpoint") == {"embedded": 200}
    assert sitting(bench, "phi", "gemma") == {"spare": 200}
    drawn = sitting(bench, BASE, RIVAL)
    assert drawn.keys() == {"embedded", "google"}
    assert 70 < drawn["google"] < 130
    assert drawn == sitting(bench, RIVAL, BASE)


def test_a_checkpoint_inherits_its_bases_lab():
    with pytest.raises(BadInput, match=r"every judge is recused from checkpoint .* other than microsoft"):
        Bench(settings("model.name=microsoft/phi-4"))


def test_an_unknown_lab_stops_the_run():
    with pytest.raises(BadInput, match="no lab is known for acme/law-7b"):
        Bench(settings("contestants.acme.model=acme/law-7b"))


class ScriptedJudge:
    name, labs, version = "embedded", frozenset(), "1"

    def __init__(self, failing=()):
        self.failing, self.seen = failing, []

    def compare(self, comparison):
        self.seen.append(comparison)
        return Verdict(
            problem_id=comparison.problem.id,
            model_a=comparison.a.model,
            model_b=comparison.b.model,
            judge=self.name,
            judge_version=self.version,
            outcome="failed" if comparison.problem.id in self.failing else "a",
        )


@pytest.fixture
def play(tmp_path):
    def play(judge, problems, text="Answer: Yes"):
        responses = [Response(problem_id=p.id, model=model, text=text) for p in problems for model in (BASE, RIVAL)]
        store = Verdicts(open_database(tmp_path))
        return judge_matches(problems, responses, [(BASE, RIVAL)], Bench(settings()), {"embedded": judge}, store)

    return play


def test_sides_are_drawn_at_random(play):
    verdicts = play(ScriptedJudge(), [problem(number) for number in range(100)])
    assert 35 < sum(verdict.model_a == BASE for verdict in verdicts) < 65


def test_only_a_change_makes_a_fresh_call(play):
    judge = ScriptedJudge()
    assert play(judge, [problem()]) == play(judge, [problem(origin="moved.csv, row 7")])
    assert len(judge.seen) == 1
    play(judge, [problem()], text="Answer: No")
    play(judge, [problem(instructions="Or not?")])
    play(judge, [problem(rubric=("A point.",))])
    judge.version = "2"
    play(judge, [problem()])
    assert len(judge.seen) == 5


def test_a_failure_is_tried_again_and_all_failing_is_an_error(play):
    problems, later = [problem(0), problem(1)], ScriptedJudge()
    assert [verdict.outcome for verdict in play(ScriptedJudge(["p1"]), problems)] == ["a", "failed"]
    play(later, problems)
    assert [comparison.problem.id for comparison in later.seen] == ["p1"]
    with pytest.raises(RecuseError, match="Every match-up failed"):
        play(ScriptedJudge(["p5"]), [problem(5)])
