"""The reviewers here are simulated."""

import json
import random
import runpy
from pathlib import Path

import pytest
import yaml
from fake_providers import FakeProvider
from review_support import ACCEPT, as_shown, matchup, review_all, site_at, stock, verdict_on
from scripted_judge import assignments, lawyer, scores, step
from support import ROOT, invoke, settings

from recuse.errors import BadInput
from recuse.files import write_text
from recuse.judging.decision import Rule
from recuse.judging.panel import Panel
from recuse.judging.tuning import Tuning
from recuse.review.fitting import Case, decide, fit_rule
from recuse.review.trial import Attempt, is_held_out, weigh
from recuse.stages.configure import resolve
from recuse.stages.outputs import Outputs
from recuse.tracking import Tracker

simulation = runpy.run_path(str(ROOT / "benchmarks/tune_simulation.py"))
World, agreement = simulation["World"], simulation["agreement"]
LESSON = "Prefer the response that names the deadline."


def tune(*arguments, status=0):
    done = invoke("tune", *arguments, "--json")
    assert done.exit_code == status, done.output
    result = json.loads(done.stdout)
    return result if status else result["judges"][0]


def reviewed_site(root, cases):
    site, choices, entries = site_at(root), {}, []
    for case in cases:
        comparison = matchup(id=case.task, models=(case.verdict.model_a, case.verdict.model_b))
        verdict = verdict_on(comparison, **case.verdict.model_dump(exclude={"judge", "matchup"}))
        entries.append((comparison, verdict))
        choices[verdict.matchup] = case.choice
    stock(site, *entries)
    review_all(site, "Simulated", lambda a: {"outcome": as_shown(a, choices[a.matchup])}, mode="blind")
    return site


def test_noisy_reviews_close_half_of_the_gap():
    closed = gap = 0
    for world in map(World, range(6)):
        rule = simulation["tuned"](world.reviewed(100, 0.25)) or Rule()
        new = [world.matchup() for _ in range(400)]
        closed += agreement(rule, new) - agreement(Rule(), new)
        gap += agreement(world.hidden, new) - agreement(Rule(), new)
    assert closed >= gap / 2 > 0.1


def test_an_adopted_rule_changes_the_judge_reruns_its_stages_and_is_in_mlflow(workspace):
    def resolved():
        resolve(workspace, outputs := Outputs(workspace))
        return yaml.safe_load(outputs.settings.read_text())["folders"]

    site, before = reviewed_site(workspace.root, World(2).reviewed(100, 1)), resolved()
    assert not tune("--no-adopt")["adopted"]
    assert resolved() == before
    tuned = tune()
    assert tuned["adopted"]
    assert resolved() != before
    with Panel(site.settings, workspace.root) as panel:
        assert panel.judge("embedded").version == tuned["version"] != tuned["version_before"]
    logged = Tracker(workspace).client.get_run(tuned["run_id"]).data
    assert logged.params["version"] == tuned["version"]
    assert logged.metrics["rule.blind.after"] > logged.metrics["rule.blind.before"]
    assert "The judge is left as it is." in invoke("tune").stdout


def test_random_reviews_leave_the_judge_as_it_is(workspace):
    draw = random.Random(0)
    reviewed_site(workspace.root, [c._replace(choice=draw.choice("ab")) for c in World(2).reviewed(60, 0.25)])
    tuned = tune()
    assert (tuned["adopted"], tuned["version"]) == (False, tuned["version_before"])
    assert not (workspace.configs / "tuning").exists()


def test_the_thresholds_for_a_tie_and_for_both_bad_are_recovered():
    hidden, world = Rule(tie_margin=0.25, min_quality=0.6), World(0)
    cases = [case._replace(choice=decide(hidden, case.verdict)) for case in (world.matchup() for _ in range(300))]
    fitted = fit_rule(cases, Rule())
    assert (fitted.tie_margin, fitted.min_quality) == (pytest.approx(0.25, abs=0.02), 0.6)


def attempts(mode, count, before, after, tasks=None):
    """Lawyers choose a and b in turn. `before` and `after` are "right", "wrong", or a fixed outcome."""
    for number in range(count):
        right, wrong = ("ab", "ba")[number % 2]
        outcomes = ({"right": right, "wrong": wrong}.get(name, name) for name in (before, after))
        yield Attempt(Case(verdict_on(matchup(number % (tasks or count))), right, mode, str(number)), *outcomes)


@pytest.mark.parametrize(
    ("tried", "why"),
    [
        ([*attempts("blind", 30, "wrong", "right")], "agrees better"),
        ([*attempts("blind", 30, "tie", "a")], "more than chance"),
        ([*attempts("blind", 30, "wrong", "right", tasks=2)], "could be luck"),
        ([*attempts("assisted", 60, "wrong", "right"), *attempts("blind", 6, "right", "wrong")], "less with blind"),
        ([], "no review"),
    ],
)
def test_what_counts_as_agreeing_better(tried, why):
    trial = weigh(tried, 0.9)
    assert why in trial.why
    assert trial.better == (why == "agrees better")


def test_guidance_is_drafted_from_other_tasks_and_adopted_only_if_it_helps(workspace):
    def model(call):
        if "write guidance" in call.system:
            return {"advice": [{"axis": "coverage", "guidance": "Be careful."}], "examples": [1]}
        if step(call) == "scoring" and LESSON in call.system + call.text:
            return scores(call, "a_clearly" if "deadline" in call.section("response_a") else "b_clearly")
        return lawyer(call)

    with FakeProvider(model) as server:
        overrides = [*assignments(server), "judging.both_orders_share=0", "judging.close_margin=0"]
        site, options = site_at(workspace.root, *overrides), [f"--set={override}" for override in overrides]
        texts = [("The deadline is near. Merit 1", "Merit 2"), ("Merit 2", "The deadline is near. Merit 1")]
        comparisons = [matchup(n, *texts[n % 2], providers=("local",) if n < 4 else None) for n in range(44)]
        with Panel(site.settings, workspace.root) as panel:
            known = {"judge": "grm", "judge_version": panel.judge("grm").version}
        stock(site, *((c, verdict_on(c, (0.5, -0.5)[n % 2], **known)) for n, c in enumerate(comparisons)))

        def answer(assignment):
            number = int(assignment.problem_id[1:])
            return {"outcome": "ab"[number % 2], "reasons": f"Timing in <p{number}>.", **ACCEPT}

        review_all(site, "Simulated", answer)
        drafted = tune(*options)
        told = server.calls[0].section("correction")
        assert {n for n in range(44) if f"p{n}>" in told} == {n for n in range(4, 44) if not is_held_out(f"p{n}")}
        assert "falcon" not in told
        assert (drafted["adopted"], drafted["trials"]["guidance"]["better"]) == (False, False)

        draft = Path(drafted["draft"])
        draft.write_text(draft.read_text().replace("Be careful.", LESSON))
        edited = tune(*options, "--from", draft)
    (evidence,) = edited["trials"]["file"]["evidence"]
    assert (edited["adopted"], evidence["before"], evidence["after"]) == (True, 0, 1)
    assert evidence["reviews"] == sum(is_held_out(f"p{n}") for n in range(4, 44))
    adopted = Tuning.read(workspace.configs / "tuning/grm.yaml")
    assert adopted.guidance == {"coverage": LESSON}
    (example,) = adopted.examples
    assert "deadline" in getattr(example, example.outcome)


@pytest.mark.parametrize("rule", ["{axis_weights: {acuracy: 2}}", "{tie_margin: true}"])
def test_a_slip_in_an_edited_tuning_file_is_named(tmp_path, rule):
    write_text(tmp_path / "configs/tuning/embedded.yaml", f"rule: {rule}")
    with pytest.raises(BadInput, match=r"acuracy|tie_margin"):
        Panel(settings(), tmp_path).judge("embedded")


def test_too_few_reviews_tune_nothing(workspace):
    assert "no reviews" in tune(status=2)["error"]
    reviewed_site(workspace.root, World(2).reviewed(5, 1))
    assert "It takes 20" in invoke("tune").stdout
    Tuning(rule=Rule(tie_margin=0.2)).write(file := workspace.root / "edited.yaml")
    assert "It takes 20" in invoke("tune", "--from", file).stdout
