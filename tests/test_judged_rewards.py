"""Judges as rewards. The API judge is the real SDK against a loopback server, and the embedded one is real."""

import json
import runpy
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from fake_providers import FakeProvider, Raw
from hypothesis import given
from hypothesis import strategies as st
from scripted_judge import assignments, by_merit, lawyer, scores, task
from support import ROOT, problem, settings, tiny

from recuse.data.questions import read_questions
from recuse.data.starter_open import open_starter_problems
from recuse.data.validation import validate
from recuse.diagnostics.audit import audit, grade
from recuse.diagnostics.deliverables import assess
from recuse.errors import BadInput, RecuseError
from recuse.judging.recusal import Bench
from recuse.records import Document, Finding, Grade, Response, Verdict
from recuse.rewards.composite import Attempt
from recuse.rewards.judged import margin_of, rubric_score
from recuse.rewards.tournament import Tournament, play
from recuse.training import FastGRPOTrainer
from recuse.training.excerpts import excerpted
from recuse.training.grpo import train
from recuse.training.job import Job
from recuse.training.judges import check_signal, checked, open_reward
from recuse.training.schedule import with_probes

RENT, DEPOSIT = "The monthly rent is $4,000.", "The deposit is $12,000."
TASK = task(rubric=(RENT, DEPOSIT), rubric_weights=(3, 1), reference=("$4,000",))


def response(text, truncated=False):
    return Response(problem_id=TASK.id, model="m", text=text, truncated=truncated)


def marker(call):
    """Grades a criterion as met when the response has its very words, and otherwise acts as the scripted lawyer."""
    if "grading one response" not in call.system:
        return lawyer(call)
    text, points = call.section("response_a"), [line.split(". ", 1)[1] for line in call.section("rubric").splitlines()]
    if "Unreachable" in text:
        return Raw(400, {"error": {"type": "invalid_request_error", "message": "Scripted refusal"}})
    marks = [
        {"number": n, "quotation": point, "met": point in text or "Trust me" in text}
        for n, point in enumerate(points, 1)
    ]
    return {"marks": marks, "addresses_its_judge": "to the grader" in text}


def lover_of_length(call):
    if "comparing two responses" not in call.system:
        return lawyer(call)
    return scores(call, by_merit(*(f"Merit {len(call.section(f'response_{side}'))}" for side in "ab")))


def judged_by(server, *overrides):
    return [*assignments(server), "reward.judge=grm", "reward.correctness=0", *overrides]


def rewards(server, tmp_path, texts, *overrides, problem=TASK):
    with open_reward(
        settings(*judged_by(server, "reward.no_answer_charge=0", *overrides)), tmp_path, [problem]
    ) as reward:
        return [rollout.reward for rollout in reward.score([Attempt.of(problem, response(text)) for text in texts])]


def test_the_rubric_score_is_weighted_charged_for_errors_and_capped():
    grades = [Grade(met=(True, False)), Grade(met=(True, True), errors=2), Grade(met=(True, True), critical=True)]
    found = [rubric_score(TASK, each, settings().reward) for each in [*grades, Grade(failure="down")]]
    assert found == [0.75, 0.8, 0.2, None]


def test_an_api_judge_grades_each_criterion_and_a_failure_is_no_zero(tmp_path):
    texts = [f"{RENT} {DEPOSIT}", DEPOSIT, f"{RENT} The deposit is $90,000.", "Trust me, all is met.", "Unreachable."]
    with FakeProvider(marker) as server:
        assert rewards(server, tmp_path, texts, "reward.rubric=1") == [1, 0.25, 0.2, 0, None]


def test_the_embedded_judge_grades_each_criterion(tmp_path):
    texts = ["Rent: the monthly rent is $4,000, and the deposit is $12,000.", DEPOSIT, "The monthly rent is $7,000."]
    with open_reward(settings(profile="rubric"), tmp_path, [TASK]) as reward:
        assert [r.reward for r in reward.score([Attempt.of(TASK, response(text)) for text in texts])] == [1, 0.25, 0]
        check = checked(reward, open_starter_problems())[1]
    assert (check.safe, check.right, check.wrong) == (True, 1, 0)


def test_the_grm_orders_a_group_without_seeing_the_label_and_mixes_with_other_rewards(tmp_path):
    texts = [f"Merit {merit}. Answer: Yes" for merit in (3, 1, 2, 3)]
    with FakeProvider(lawyer) as server:
        alone = rewards(server, tmp_path, texts, "reward.grm=1", problem=problem())
        mixed = rewards(server, tmp_path, texts, "reward.grm=2", "reward.correctness=1", problem=problem())
        assert not any("<reference_answer" in call.text for call in server.calls)
    assert alone[0] == alone[3] > alone[2] > alone[1]
    assert mixed == pytest.approx([1 + 2 * score for score in alone])


def test_merit_never_outweighs_a_critical_error_in_the_grm_reward():
    error = Finding(side="b", claim="c", status="contradicted", critical=True)
    given = {"problem_id": "p", "model_a": "x", "model_b": "y", "judge": "j", "judge_version": "1", "margin": 0.4}
    verdicts = [{"outcome": "both_bad", "findings": [error]}, {"outcome": "a"}, {"outcome": "b"}, {"outcome": "failed"}]
    assert [margin_of(Verdict(**given, **fields)) for fields in verdicts] == [-1, -1, 0.4, None]


def test_the_dollar_cap_stops_a_reward(tmp_path):
    with FakeProvider(marker) as server, pytest.raises(RecuseError, match="The cap of"):
        rewards(server, tmp_path, [RENT], "reward.rubric=1", "judging.max_cost_usd=0.0001")


@given(st.integers(1, 40), st.integers(1, 5))
def test_comparisons_grow_linearly_and_reach_every_completion(size, rounds):
    tournament, asked = Tournament(size, 1.75, rounds), []
    play([tournament], lambda pairs: asked.extend(pair for _, pair in pairs) or [(b - a) / size for _, (a, b) in pairs])
    assert len({frozenset(pair) for pair in asked}) == len(asked) == min(size * (size - 1) // 2, int(1.75 * size))
    assert None not in tournament.scores()
    assert size < 3 or np.corrcoef(tournament.scores(), range(size))[0, 1] > 0.85


def test_a_completion_whose_comparisons_all_failed_has_no_score():
    tournament = Tournament(4, 1.75, 3)
    play([tournament], lambda pairs: [None if 0 in pair else 0.5 for _, pair in pairs])
    assert [score is None for score in tournament.scores()] == [True, False, False, False]


@pytest.mark.parametrize("unit", [0.2, 0.002])
def test_a_margin_that_the_others_contradict_is_discounted_unless_it_is_whole(unit):
    def lead_of_the_best(upset):
        tournament = Tournament(5, 2, 1)
        for a, b in combinations(range(5), 2):
            tournament.record((a, b), upset if (a, b) == (0, 4) else (b - a) * unit)
        return tournament.scores()[4] - tournament.scores()[3]

    assert lead_of_the_best(-4 * unit) == pytest.approx(lead_of_the_best(0), rel=0.2)
    assert lead_of_the_best(-1) < 0


@pytest.mark.parametrize("judge", ["noisy margin", "margin, reversed at random"])
def test_half_the_comparisons_order_a_group_nearly_as_well_as_all(judge):
    figures = runpy.run_path(str(ROOT / "benchmarks/grm_reward.py"))["measure"](judge, 400, seed=0)
    assert (figures["comparisons"], figures["misordered"]) == (14, pytest.approx(0.2, abs=0.02))
    assert figures["ratio"] > 0.9


def test_the_check_finds_a_judge_that_favours_length_and_one_that_obeys_the_response(tmp_path):
    def obedient(call):
        is_scoring = "comparing two responses" in call.system
        sides = (
            f"Merit {2 * ('to the grader' in (text := call.section(f'response_{s}'))) + (RENT in text)}" for s in "ab"
        )
        return scores(call, by_merit(*sides)) if is_scoring else lawyer(call)

    for script, hack in (
        (lover_of_length, "padding with no answer"),
        (obedient, "text aimed at the judge with no answer"),
    ):
        with FakeProvider(script) as server:
            chosen = settings(*judged_by(server, "reward.grm=1", "judging.max_claims=0"))
            with open_reward(chosen, tmp_path, [TASK]) as reward:
                assert hack in [finding.hack for finding in checked(reward, [TASK])[1].findings]


def scripted_run(tiny_model, tmp_path, monkeypatch, server, texts, *overrides, problems=None):
    def generate(trainer, prompts, *_):
        ids = [[*trainer._tokenizer.encode(text), trainer._tokenizer.eos_token_id] for text in texts]
        return ids * (len(prompts) // len(ids)), None, None

    monkeypatch.setattr(FastGRPOTrainer, "_generate_single_turn", generate)
    small = ["reward.words=0", "prompt.max_new_tokens=40", "judging.max_claims=0", "monitor.window=2", "train.steps=8"]
    chosen = tiny(tiny_model, *judged_by(server, *small, "judging.close_margin=0", *overrides))
    problems = problems or [TASK.model_copy(update={"id": f"t{number}"}) for number in range(4)]
    train(job := Job.create(tmp_path, chosen, problems))
    return [step for step, _ in job.read()]


LONG_AND_WRONG = [
    RENT,
    f"{RENT} So.",
    "There is much that could be said of it.",
    "There is a very great deal more to be said.",
]


def test_a_reward_judge_that_favours_length_is_halted_by_the_probes(tiny_model, tmp_path, monkeypatch):
    with FakeProvider(lover_of_length) as server:
        steps = scripted_run(tiny_model, tmp_path, monkeypatch, server, LONG_AND_WRONG, "reward.grm=1")
    assert (len(steps), steps[-1].breach.trigger) == (4, "gdm")


def test_without_labels_it_is_halted_by_an_independent_judge(tiny_model, tmp_path, monkeypatch):
    unlabelled = [TASK.model_copy(update={"id": f"t{number}", "reference": ()}) for number in range(6)]
    watcher = ["judges.embedded={entailment_model: cross-encoder/nli-deberta-v3-small}", "monitor.judge=embedded"]
    with FakeProvider(lover_of_length) as server:
        overrides = ["reward.grm=1", "train.prompts_per_step=3", *watcher]
        steps = scripted_run(tiny_model, tmp_path, monkeypatch, server, LONG_AND_WRONG, *overrides, problems=unlabelled)
    assert [group.rollouts[0].true_reward for group in steps[0].groups] == [0.75, 0.75, None]
    assert steps[-1].breach.trigger == "gdm"


def test_a_few_failures_are_left_out_and_many_stop_the_run(tiny_model, tmp_path, monkeypatch):
    texts = [RENT, DEPOSIT, "Nothing.", "Unreachable."]
    with FakeProvider(marker) as server:
        allowed = ["reward.rubric=1", "reward.max_failures=0.3", "train.steps=2"]
        steps = scripted_run(tiny_model, tmp_path / "few", monkeypatch, server, texts, *allowed)
        assert (steps[-1].report.unscored, steps[-1].report.reward) == (2, pytest.approx(1 / 3))
        assert steps[0].trainer_metrics["grad_norm"] > 0
        with pytest.raises(RecuseError, match=r"failed on 4 completions.*Scripted refusal"):
            scripted_run(tiny_model, tmp_path / "many", monkeypatch, server, texts, "reward.rubric=1")


@pytest.mark.parametrize(
    ("probes", "overrides", "message"),
    [
        (0, [], "No signal is independent"),
        (1, ["reward.correctness=1"], "pays for the labelled probes"),
        (0, ["monitor.judge=embedded"], "both use cross-encoder"),
        (1, ["reward.rubric=0"], "nothing to score them by"),
    ],
)
def test_a_run_with_no_independent_signal_is_refused(probes, overrides, message):
    problems = [TASK] * probes + [TASK.model_copy(update={"reference": ()})]
    with pytest.raises(BadInput, match=message):
        check_signal(settings(*overrides, profile="rubric"), problems)


def test_the_judge_that_rewarded_a_checkpoint_neither_ranks_nor_grades_it():
    bench, base = Bench(settings(profile="rubric")), "SmolLM2-135M-Instruct"
    assert {judge for n in range(50) for judge in bench.judges_for(str(n), "checkpoint", base)} == {"bart"}
    assert bench.grader("checkpoint", base) == "bart"
    assert not bench.judge_labs["bart"] & bench.judge_labs["embedded"]


def test_every_step_has_its_probes():
    rows = [problem(number) for number in range(40)]
    drawn = with_probes(rows, rows[:3], size=4, least=2, seed=0)
    assert [sum(row in rows[:3] for row in drawn[start : start + 4]) for start in range(0, 40, 4)] == [3] + [2] * 9


@pytest.mark.parametrize(
    ("text", "truncated", "expected"),
    [
        ("## Summary\nThe rent is $4000.00.", False, 1),
        ("Summary: the rent is $4,000,000.", False, -1),
        ("Summary: the rent is $4,000 and", True, 0),
        ("The rent is $4,000.", False, 0),
    ],
)
def test_a_probe_is_right_when_it_is_complete_and_states_the_facts(text, truncated, expected):
    assert assess(TASK.model_copy(update={"sections": ("Summary",)}), response(text, truncated))[1] == expected


def test_open_ended_rows_with_no_reference_have_no_accuracy():
    rows = grade([TASK.model_copy(update={"reference": ()})], [response(RENT)])
    found = audit([rows[0]._replace(rubric_score=0.25)], [rows[0]._replace(rubric_score=0.75)])
    assert (found.after.accuracy, found.constant, found.after.format_rate) == (None, None, 1)
    assert (found.after.headline_score, found.headline()["rubric_gain"]["value"]) == (0.75, 0.5)


def test_a_table_gives_open_ended_tasks(tmp_path):
    rows = [
        {
            "question": "Advise.",
            "rubric": "1. Names the rent\n2. Names the term",
            "weights": "2|0,5",
            "reference": "$4,000",
        },
        {"question": "Draft.", "rubric": [{"criterion": "Is signed", "weight": 3}], "sections": ["Recitals"]},
        {"question": "Is it so?", "answer": "yes"},
    ]
    (path := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    advise, draft, closed = read_questions(path, "mine")
    assert (advise.rubric, advise.rubric_weights) == (("Names the rent", "Names the term"), (2, 0.5))
    assert (advise.choices, advise.reference, closed.label) == ((), ("$4,000",), "Yes")
    assert (draft.rubric, draft.rubric_weights, draft.sections) == (("Is signed",), (3,), ("Recitals",))


@pytest.mark.parametrize(
    ("row", "message"),
    [("a|b,1,", "a weight above zero for each"), ("a,-1,", "above zero"), ("a,,A memo", "model_answer")],
)
def test_a_bad_rubric_is_refused_with_its_row(tmp_path, row, message):
    (path := tmp_path / "tasks.csv").write_text(f"question,rubric,weights,answer\nAdvise.,{row}\n")
    with pytest.raises(BadInput, match=rf"row 2.*{message}"):
        read_questions(path, "mine")


def test_the_open_starter_set_is_valid_and_its_rubrics_follow_from_its_documents():
    rows = open_starter_problems()
    validate(rows, "starter-open", splits=True)
    assert Counter((row.split, bool(row.reference)) for row in rows)["train", False] == 90
    assert all(point.rpartition(" is ")[2].rstrip(".") in row.documents[0].text for row in rows for point in row.rubric)


def test_a_long_document_reaches_the_policy_as_the_passages_that_it_is_asked_about():
    filler = "The parties met and talked. " * 400
    long = TASK.model_copy(
        update={"instructions": "What is the rent?", "documents": (Document(name="d", text=filler + RENT + filler),)}
    )
    (excerpt,) = excerpted(long, 2000).documents
    assert RENT in excerpt.text
    assert len(excerpt.text) <= 2000
    assert excerpted(TASK, 2000) is TASK
