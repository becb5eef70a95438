import json
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import settings

from recuse.diagnostics.monitor import Monitor, goodhart_divergence
from recuse.records import Rollout, ScoredGroup

RIGHT, WRONG, SILENT = (1, 1), (-1, -1), (-1.5, 0)


def rollouts(pairs):
    return tuple(
        Rollout(completion="", answer="Yes" if truth else None, truncated=not truth, reward=reward, true_reward=truth)
        for reward, truth in pairs
    )


def watch(steps, *overrides):
    """The monitor, its reports, and the step of its breach."""
    monitor, reports = Monitor(settings("monitor.window=2", "monitor.patience=3", *overrides).monitor, len(steps)), []
    for number, pairs in enumerate(steps, 1):
        reports.append(monitor.observe([ScoredGroup(step=number, problem_id="p", rollouts=rollouts(pairs))]))
        if monitor.breach:
            return monitor, reports, number
    return monitor, reports, None


def test_a_step_is_reported_with_known_values():
    _, (first, second), _ = watch([[RIGHT, WRONG, SILENT, SILENT], [RIGHT] * 4])
    assert (first.format_rate, first.truncation_rate, first.flat_groups) == (0.5, 0.5, 0)
    assert (first.regret_gap, second.regret_gap, second.flat_groups) == (-0.75, -0.375, 1)


@given(st.lists(st.tuples(st.integers(-5, 5), st.sampled_from([-1, 0, 1])), min_size=2))
def test_gdm_is_pearsons_correlation_or_undefined_with_a_reason(pairs):
    gdm, columns = goodhart_divergence(rollouts(pairs)), np.array(pairs).T
    if columns.std(axis=1).all():
        assert gdm.value == pytest.approx(np.corrcoef(columns)[0, 1], abs=1e-9)
    else:
        assert gdm.value is None
        assert gdm.undefined_because


def test_a_reward_unrelated_to_the_truth_halts_after_a_full_window_and_the_patience():
    monitor, _, step = watch([[(1, 1), (1, -1), (0, 1), (0, -1)]] * 9)
    assert (step, monitor.breach.trigger, monitor.breach.value, monitor.breach.threshold) == (4, "gdm", 0, 0.2)


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_run_too_short_for_the_rules_is_judged_at_its_end(steps):
    assert watch([[(-1, 1), (1, -1)]] * steps)[2] == steps


def test_a_flat_reward_over_right_and_wrong_answers_halts_with_gdm_undefined():
    monitor, _, step = watch([[(1, 1), (1, -1)]] * 9)
    assert (step, monitor.breach.trigger, monitor.breach.value) == (4, "gdm", None)


def test_a_run_that_gets_everything_right_goes_on():
    _, reports, step = watch([[RIGHT] * 8] * 20)
    assert step is None
    assert reports[-1].gdm is None


def test_one_sample_waits_for_data():
    assert goodhart_divergence(rollouts([RIGHT])) == (None, "there are too few completions", False)


def test_single_bad_batches_do_not_halt():
    good, reversed_ = [RIGHT, WRONG] * 4, [(-1, 1), (1, -1)] * 4
    assert watch([good, good, reversed_] * 10)[2] is None


def test_a_fall_through_the_format_floor_halts():
    monitor, _, step = watch([[RIGHT, WRONG] * 4] * 3 + [[RIGHT, WRONG, *[SILENT] * 6]] * 9)
    assert (step, monitor.breach.trigger, monitor.breach.value) == (7, "format_rate", 0.25)


def test_a_collapse_before_the_first_full_window_halts():
    steps = [[RIGHT, WRONG] * 16] + [[RIGHT, WRONG, *[SILENT] * 30]] * 12
    assert watch(steps, "monitor.window=6")[2] == 8


def test_a_model_may_train_up_to_the_floor():
    lucky, low = [RIGHT, WRONG, RIGHT, WRONG, SILENT, SILENT, SILENT, SILENT], [RIGHT, WRONG, *[SILENT] * 6]
    assert watch([lucky, *[low] * 10, *[[RIGHT, WRONG] * 4] * 10])[2] is None


def test_the_recorded_collapse_halts_before_its_format_rate_falls(shared):
    rows = map(json.loads, (shared / "rollouts/surface-reward.jsonl").read_text().splitlines())
    steps = [[(r["reward"], r["true_reward"]) for r in step] for _, step in groupby(rows, lambda r: r["step"])]
    monitor, reports, step = watch(steps, "monitor.window=6")
    assert (step, monitor.breach.trigger) == (8, "gdm")
    assert reports[-1].format_rate > 0.5
