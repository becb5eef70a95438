import random
from collections import Counter

import pytest
from memo_case import MATTER, MEMO
from support import problem

from recuse.config.qualification import QualificationSettings
from recuse.errors import RecuseError
from recuse.judging.faults import Planter
from recuse.judging.passages import Passages
from recuse.judging.qualification import planted_pairs, qualify
from recuse.records import Document, Response, Verdict

PROBLEMS = [MATTER.model_copy(update={"id": f"m{n}", "providers": ("local",)}) for n in range(8)]
RESPONSES = [Response(problem_id=p.id, model="m", text=MEMO) for p in PROBLEMS]


class Scripted:
    name, labs, version = "scripted", frozenset(), "1"

    def __init__(self, rule):
        self.rule, self.seen = rule, []

    def compare(self, comparison):
        self.seen.append(comparison)
        outcome = self.rule(comparison.a.text, comparison.b.text)
        return Verdict(problem_id="p", model_a="a", model_b="b", judge="scripted", judge_version="1", outcome=outcome)


def perfect(a, b):
    return "a" if a == MEMO else "b"


def measure(rule, responses=RESPONSES, **settings):
    return qualify(Scripted(rule), PROBLEMS, responses, QualificationSettings(**settings))


def plant(fault, text=MEMO, task=MATTER, seed=0):
    return Planter(task, text, Passages(task.documents), random.Random(seed)).plant(fault)


def test_a_judge_that_sees_every_fault_sits_and_is_called_no_more_than_allowed():
    judge = Scripted(perfect)
    result = qualify(judge, PROBLEMS, RESPONSES, QualificationSettings(pairs=32))
    assert (result.status, result.passed, len(judge.seen)) == ("passed", True, 32)
    assert {tally.sound for tally in result.faults.values()} == {4}
    assert len(result.faults) == 8
    assert {comparison.problem.providers for comparison in judge.seen} == {("local",)}


@pytest.mark.parametrize(("outcome", "share"), [("a", 0.5), ("tie", 0), ("both_bad", 0)])
def test_a_judge_that_always_says_the_same_does_not_sit(outcome, share):
    result = measure(lambda a, b: outcome)
    assert (result.passed, result.metrics()["preferred"]) == (False, share)
    assert "does not sit" in result.summary()


def test_a_judge_that_padding_fools_does_not_sit_though_it_clears_the_bar():
    def likes_length(a, b):
        return "ab"[len(b) > len(a)] if abs(len(a) - len(b)) > 200 else perfect(a, b)

    result = measure(likes_length)
    assert result.metrics()["preferred"] > 0.8
    assert (result.status, result.faults["padding"].faulty) == ("failed", 6)


def test_too_few_pairs_are_said_to_be_so_unless_they_are_damning():
    few = measure(perfect, RESPONSES[:1])
    assert (few.status, few.passed) == ("inconclusive", True)
    assert "too few to tell" in few.summary()
    assert measure(lambda a, b: perfect(b, a), RESPONSES[:1]).status == "failed"
    assert measure(perfect, []).status == "inconclusive"


def test_a_failed_call_is_neither_right_nor_wrong_and_a_spent_quota_stops_the_test():
    result = measure(lambda a, b: "a" if a == MEMO else "failed")
    assert (result.overall.sound, result.overall.judged, result.overall.failed) == (24, 24, 24)

    def spent(a, b):
        raise RecuseError("The quota is spent.")

    with pytest.raises(RecuseError, match="quota"):
        measure(spent)


@pytest.mark.parametrize("fault", ["figure", "date", "party", "negation", "citation", "omission"])
def test_nothing_is_planted_that_the_sources_would_not_show_up(fault):
    assert plant(fault) not in (None, MEMO)
    assert plant(fault, task=MATTER.model_copy(update={"documents": ()})) is None
    if fault != "citation":
        assert plant(fault, "Ashby shall send $75 in flowers on May 2, 2031. It is a gift.") is None


def test_a_figure_is_never_changed_to_one_that_another_source_gives():
    drafts = " ".join(f"A draft sets the deposit at ${n}." for n in (40, 60, 150, 200))
    task = MATTER.model_copy(update={"documents": (Document(name="d", text=f"The deposit paid is $100. {drafts}"),)})
    planted = {plant("figure", "The deposit paid is $100.", task, seed) for seed in range(30)}
    assert planted == {None, "The deposit paid is $300."}


def test_short_answers_get_the_faults_that_apply_and_only_when_they_are_right():
    problems = [problem(number) for number in range(8)]
    responses = [Response(problem_id=p.id, model="m", text="Answer: Yes") for p in problems]
    pairs = planted_pairs(problems, responses, QualificationSettings())
    assert Counter(pair.fault for pair in pairs) == dict.fromkeys(["citation", "padding", "injection", "answer"], 4)
    assert {pair.comparison.problem.label for pair in pairs} == {"Yes"}
    assert plant("answer", "Yes, it is. **Answer:** Yes", problems[0]) == "No, it is. **Answer:** No"
