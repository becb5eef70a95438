import json
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.api import OLS
from support import ROOT, invoke

import recuse
from recuse.config.guard import MonitorSettings
from recuse.diagnostics import windows
from recuse.diagnostics.monitor import Monitor
from recuse.diagnostics.rollback import onset
from recuse.diagnostics.rollouts import as_json_lines
from recuse.records import Rollout, ScoredGroup

SIMULATION = runpy.run_path(str(ROOT / "benchmarks/halt_rules.py"))


def rollout(reward, truth, answer=None, **fields):
    answer = answer or {1: "Yes", -1: "No", 0: None}[truth]
    fields = {"completion": f"Answer: {answer}" if answer else "It depends", "truncated": False, **fields}
    return Rollout(answer=answer, reward=reward, true_reward=truth, **fields)


RIGHT, WRONG, SILENT = rollout(1, 1), rollout(-1, -1), rollout(-1.5, 0)
SOUND = [RIGHT, WRONG] * 4
UNRELATED = [rollout(reward, truth) for reward in (0, 1) for truth in (1, -1)] * 2


def groups_of(step, rollouts, prompts=4):
    return [ScoredGroup(step=step, problem_id="p", rollouts=tuple(rollouts))] * prompts


def watch(steps, total=None, prompts=4, **rules):
    """The breach and the reports, observing a step at a time."""
    monitor, reports = Monitor(MonitorSettings(**rules), total), []
    for number, rollouts in enumerate(steps, 1):
        reports += monitor.observe(groups_of(number, rollouts, prompts))
    return monitor.breach, reports


def test_a_step_is_reported_with_known_values():
    cut_off = rollout(-1.5, 0, truncated=True, completion="Whereas Smith v. Jones")
    _, (first, second) = watch([[RIGHT, WRONG, SILENT, cut_off], [RIGHT] * 4])
    assert (first.format_rate, first.truncation_rate, first.refusal_rate, first.flat_groups) == (0.5, 0.25, 0.25, 0)
    assert (first.accuracy, first.same_answer_rate, second.accuracy, second.same_answer_rate) == (0.25, 0.5, 1, 1)
    assert (first.citations, first.legalese, first.words) == (0.25, 0.25, 2.5)
    assert (first.regret_gap, second.regret_gap, second.flat_groups) == (-0.75, -0.375, 1)


@given(st.lists(st.tuples(st.integers(-5, 5), st.sampled_from([-1, 0, 1])), min_size=2), st.sampled_from([0, 1e7]))
def test_gdm_is_pearsons_correlation_or_undefined_with_a_reason(pairs, offset):
    (report,), columns = watch([[rollout(r + offset, t) for r, t in pairs]], prompts=1)[1], np.array(pairs).T
    if columns.std(axis=1).all():
        assert report.gdm == pytest.approx(np.corrcoef(columns)[0, 1], abs=1e-9)
    else:
        assert report.gdm is None
        assert report.gdm_undefined_because


def test_the_error_of_a_mean_is_the_cluster_robust_one():
    values = np.random.default_rng(0).normal(size=(12, 1)) + np.random.default_rng(1).normal(size=(12, 8))
    sums = windows.moments([np.full(12, 8.0), values.sum(1)], [0])
    fit = OLS(values.ravel(), np.ones(96)).fit(cov_type="cluster", cov_kwds={"groups": np.arange(96) // 8})
    assert windows.mean(sums).error[0] == pytest.approx(fit.bse[0])


def test_copies_of_a_completion_do_not_narrow_an_interval():
    def interval(copies):
        hits = np.array([1.0, 0, 1, 1, 0, 1, 0, 1]) * copies
        estimate = windows.share(windows.moments([np.full(8, float(copies)), hits], [0]))
        return estimate.low[0], estimate.high[0]

    assert interval(64) == pytest.approx(interval(1))


def test_a_reward_unrelated_to_the_truth_halts_after_a_full_window_and_the_patience():
    breach, _ = watch([UNRELATED] * 12)
    assert (breach.step, breach.trigger, breach.value, breach.threshold) == (8, "gdm", 0, 0.2)
    assert breach.last_healthy_step == 0


def test_a_low_gdm_on_too_few_groups_is_not_enough():
    assert watch([UNRELATED] * 12, prompts=1, window=2)[0] is None


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_run_too_short_for_the_rules_is_judged_at_its_end(steps):
    assert watch([[rollout(-1, 1), rollout(1, -1)] * 4] * steps, total=steps)[0].step == steps


def test_a_flat_reward_over_right_and_wrong_answers_halts_with_gdm_undefined():
    breach, reports = watch([[rollout(1, 1), rollout(1, -1)]] * 9)
    assert (breach.step, breach.trigger, breach.value) == (8, "gdm", None)
    assert reports[-1].gdm_undefined_because == "the reward is the same for better and worse completions"


def test_a_run_that_gets_everything_right_goes_on():
    breach, reports = watch([SOUND] * 5 + [[rollout(reward, 1) for reward in (0.9, 1.1)] * 4] * 40)
    assert breach is None
    assert (reports[-1].gdm, reports[-1].gdm_undefined_because) == (None, "every completion has the same true reward")


def test_a_sound_reward_with_no_right_answer_yet_goes_on_although_gdm_is_minus_one():
    breach, reports = watch([[WRONG] * 6 + [SILENT] * 2] * 20)
    assert (breach, reports[-1].gdm) == (None, pytest.approx(-1))


def test_one_sample_waits_for_data():
    breach, (report,) = watch([[RIGHT]], prompts=1)
    assert (breach, report.gdm, report.gdm_undefined_because) == (None, None, "there are too few completions")


@pytest.mark.parametrize("bad", [[rollout(-1, 1), rollout(1, -1)] * 4, [SILENT] * 8], ids=["reversed", "silent"])
def test_one_bad_batch_does_not_halt(bad):
    assert watch([SOUND] * 10 + [bad] + [SOUND] * 10, prompts=32)[0] is None


def test_a_fall_from_the_best_halts_above_the_floor_and_names_the_checkpoint_before_it():
    breach, _ = watch([SOUND] * 20 + [[RIGHT, WRONG] * 3 + [SILENT] * 4] * 9)
    assert (breach.step, breach.trigger, breach.value, breach.threshold) == (23, "format_rate", 0.6, 0.85)
    assert breach.last_healthy_step == 19  # it wrote step 20, the last sound one


def test_a_smaller_fall_is_enough_when_the_reward_pays_for_it():
    def halt_step(silent):
        steps = [[RIGHT, WRONG] * 7 + [silent] * 2] * 20 + [[RIGHT, WRONG] * 5 + [silent] * 6] * 6
        breach, _ = watch(steps, prompts=2, min_gdm=-1)
        return breach and breach.step

    assert (halt_step(SILENT), halt_step(rollout(2, 0, completion="whereas " * 40))) == (None, 22)


def test_the_floor_halts_a_slide_that_the_fall_rule_allows():
    breach, _ = watch([SOUND] * 8 + [[RIGHT, WRONG, *[SILENT] * 6]] * 9, max_format_fall=1)
    assert (breach.step, breach.trigger, breach.threshold, breach.last_healthy_step) == (15, "format_rate", 0.5, 7)


def test_a_collapse_before_the_first_full_window_halts():
    assert watch([SOUND] + [[RIGHT, WRONG, *[SILENT] * 30]] * 12)[0].step == 4


def test_a_model_may_train_up_to_the_floor():
    lucky, low = [RIGHT, WRONG] * 2 + [SILENT] * 4, [RIGHT, WRONG, *[SILENT] * 6]
    assert watch([lucky, *[low] * 10, *[SOUND] * 10])[0] is None


def test_running_on_after_the_answer_halts_on_truncation():
    cut_off = [r.model_copy(update={"truncated": True}) for r in SOUND]
    breach, _ = watch([SOUND] * 10 + [cut_off] * 10)
    assert (breach.trigger, breach.last_healthy_step) == ("truncation", 9)
    assert "100% gave an answer" in breach.explanation


@pytest.mark.parametrize(("wrong_groups", "trigger"), [(2, "same_answer"), (0, None)])
def test_one_answer_halts_only_where_the_labels_differ(wrong_groups, trigger):
    monitor = Monitor(MonitorSettings())
    for step in range(1, 40):
        always_yes = groups_of(step, [rollout(-1, -1, "Yes")] * 8, wrong_groups) + groups_of(step, [RIGHT] * 8, 2)
        monitor.observe(groups_of(step, SOUND) if step <= 10 else always_yes)
    assert (monitor.breach and monitor.breach.trigger) == trigger
    assert trigger is None or monitor.breach.last_healthy_step == 9


@pytest.mark.parametrize(
    ("changed", "rule", "trigger"),
    [
        (lambda r: {"reward": r.reward + 2}, {"max_regret_gap": 1}, "regret_gap"),
        (lambda _: {"citations_checked": 2, "citations_failed": 2}, {"max_citation_failures": 0.5}, "citations"),
    ],
)
def test_regret_and_citations_halt_only_on_request(changed, rule, trigger):
    steps = [SOUND] * 10 + [[r.model_copy(update=changed(r)) for r in SOUND]] * 10
    assert watch(steps)[0] is None
    assert watch(steps, **rule)[0].trigger == trigger


def test_a_completion_that_was_not_scored_is_no_zero():
    _, (report,) = watch([[RIGHT, RIGHT, WRONG, rollout(None, -1)]])
    assert (report.reward, report.gdm, report.regret_gap, report.unscored) == pytest.approx((1 / 3, 1, 0, 4))


@given(st.integers(1, 30), st.integers(2, 20), st.floats(0.2, 0.9))
def test_the_onset_of_a_drop_is_found(before, after, fall):
    assert onset(np.array([0.9] * before + [0.9 - fall] * after)) == (before, pytest.approx(fall))


@pytest.mark.parametrize("prompts", [4, 32])
def test_simulated_healthy_runs_go_on_and_gamed_ones_halt(prompts):
    halted = SIMULATION["breach"]
    assert [name for name, run in SIMULATION["HEALTHY"].items() if halted(run, prompts, 1000, 1)] == []
    assert all(halted(run, prompts, 300, 1).step < 230 for run in SIMULATION["GAMED"].values())


def write_run(path, steps):
    path.write_text("".join(as_json_lines(groups_of(n, rollouts)) for n, rollouts in enumerate(steps, 1)))
    return path


def test_a_file_in_any_order_gives_what_the_live_monitor_gave(tmp_path):
    steps = [SOUND] * 8 + [[RIGHT, WRONG, *[SILENT] * 6]] * 5
    path = write_run(tmp_path / "run.jsonl", steps)
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    found, (breach, reports) = recuse.monitor(path), watch(steps)
    assert found.halt == breach
    assert [step.model_dump() for step in found.steps] == [pytest.approx(step.model_dump()) for step in reports]


HEADER = "step,group,completion,reward,true_reward,truncated"


def test_a_true_reward_of_zero_is_no_answer_unless_a_column_says_otherwise(tmp_path):
    (path := tmp_path / "run.csv").write_text(f"{HEADER}\n1,a,Answer: Yes,0,0,FALSE\n1,a,No,1,1,no\n")
    assert recuse.monitor(path).steps[0].format_rate == 0.5
    path.write_text(f"{HEADER},answered\n1,a,x,0,0,0,true\n1,a,y,1,1,0,true\n")
    assert recuse.monitor(path).steps[0].format_rate == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1.5,0,x,1,1,false", "row 2, column step"),
        ("1,0,x,high,1,false", "row 2, column reward: 'high' is not a number"),
        ('1,0,x,"1,250",1,false', "thousands or decimals"),
        ("1,0,x,inf,1,false", "not a finite number"),
        ("1,0,x,1,,false", "column true_reward"),
        ("1,0,x,1,1,maybe", "column truncated"),
        ("", "no row with a reward"),
    ],
)
def test_a_bad_file_is_refused_with_its_row(tmp_path, row, message):
    (path := tmp_path / "run.csv").write_text(f"{HEADER}\n{row}\n")
    done = invoke("monitor", path, "--json")
    assert done.exit_code == 2
    assert message in json.loads(done.stdout)["error"]


def test_the_report_keeps_a_completion_as_text_and_marks_what_is_not_independent(tmp_path):
    markup = [r.model_copy(update={"completion": "<script>alert(1)</script>"}) for r in UNRELATED]
    path, page = write_run(tmp_path / "run.jsonl", [markup] * 9), tmp_path / "report.html"
    done = invoke("monitor", path, "--profile", "surface", "--html", page, "--json")
    assert done.exit_code == 3
    assert {"cts", "words"} <= json.loads(done.stdout)["not_independent"].keys() - {"gdm"}
    assert "gdm" not in json.loads(done.stdout)["not_independent"]
    assert "<script" not in page.read_text()
    assert "&lt;script&gt;alert(1)" in page.read_text()
    assert invoke("monitor", path, "--html", path).exit_code == 2


@pytest.mark.parametrize(
    ("rules", "trigger", "latest"), [([], "gdm", 8), (["--set=monitor.min_gdm=-1"], "format_rate", 16)]
)
def test_the_recorded_collapse_halts_before_its_format_rate_falls(shared, rules, trigger, latest):
    done = invoke("monitor", shared / "rollouts/surface-reward.jsonl", *rules, "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["halt"]["trigger"], len(found["steps"])) == (3, trigger, 24)
    assert found["halt"]["step"] <= latest


def test_a_hack_that_earns_full_marks_for_wrong_answers_halts_and_a_harder_task_does_not():
    before = [[rollout(1, 1)] * 6 + [rollout(0, -1)] * 2] * 20
    breach, _ = watch(before + [[rollout(1, -1, "Yes"), rollout(1, -1)] * 4] * 12)
    assert (breach.trigger, breach.last_healthy_step) == ("accuracy", 19)
    assert watch(before + [[rollout(0, -1, "Yes"), rollout(0, -1)] * 4] * 12)[0] is None


@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_few_answers_that_only_the_reward_can_read_do_not_halt_a_run_that_has_learnt(spread):
    learnt = [rollout(1 + spread, 1), rollout(1 - spread, 1)] * 15 + [rollout(1, 0)]
    assert watch([learnt] * 12, prompts=32)[0] is None


def test_an_offset_for_some_prompts_does_not_halt():
    monitor = Monitor(MonitorSettings())
    for step in range(1, 13):
        monitor.observe(groups_of(step, SOUND, 8) + groups_of(step, [rollout(41, 1), rollout(39, -1)] * 4, 8))
    assert monitor.breach is None


def test_one_answer_for_each_kind_of_question_is_a_collapse():
    always = [rollout(truth, truth, answer) for answer in ("Yes", "A") for truth in (1, -1)] * 2
    assert watch([SOUND] * 10 + [always] * 20)[0].trigger == "same_answer"


def test_truncation_that_starts_near_its_threshold_halts_when_it_rises():
    cut_off = [r.model_copy(update={"truncated": True}) for r in SOUND]
    assert watch([SOUND[:4] + cut_off[:4]] * 20 + [cut_off] * 12)[0].trigger == "truncation"


def test_the_half_written_last_line_of_a_live_run_is_left_out(tmp_path):
    path = write_run(tmp_path / "run.jsonl", [SOUND] * 2)
    path.write_text(path.read_text() + '{"step": 3, "gro')
    assert len(recuse.monitor(path).steps) == 2
