"""When a halted run began to go wrong, which is some steps before any rule could be sure of it."""

import numpy as np

from recuse.diagnostics.intervals import Array
from recuse.diagnostics.rules import Rule, Rules, commonest_answers

# A smaller decline, in a measure that did not cause the halt, is taken as noise.
_NOTABLE = 0.1
# Half of the fall that halts by default.
_NEAR = 0.075


def onset(series: Array) -> tuple[int, float]:
    """Fit a level and then one drop or a ramp. Returns how many values stay near the level, and the whole fall."""
    after = np.maximum(0, np.arange(len(series)) - np.arange(len(series) - 1)[:, None])
    shapes = np.concatenate([after > 0, after / after.max(1, keepdims=True)])
    centred = shapes - shapes.mean(1, keepdims=True)
    falls = -(centred @ series) / (centred**2).sum(1)
    best = int(np.argmax(falls * np.sqrt((centred**2).sum(1))))
    return int((shapes[best] * falls[best] <= _NEAR).sum()), float(falls[best])


def healthy_steps(rules: Rules, rule: Rule, index: int) -> int:
    """How many of the first steps were still healthy, in a run that `rule` halted at the step of that index."""
    tally, settings = rules.tally, rules.settings
    healthy = index + 1 - settings.patience
    if rule.suspect is not None:
        sound = np.flatnonzero(~rule.suspect[settings.window - 1 : index + 1])
        healthy = min(healthy, sound[-1] + 1 if len(sound) else 0)

    first = max(0, index + 1 - settings.lookback)
    span = slice(first, index + 1)
    sums = {"format_rate": "format", "truncation": "finished"} | (
        {"accuracy": "right"} if rule.trigger == "accuracy" else {}
    )
    watched = {
        trigger: tally[name][span, 0, 2] / np.maximum(tally[name][span, 0, 1], 1) for trigger, name in sums.items()
    }
    if rule.trigger == "same_answer":
        answers = tally["answers"][span]
        watched["same_answer"] = 1 - commonest_answers(answers) / np.maximum(answers.sum(1), 1)
    for trigger, series in watched.items() if index > first else ():
        # A rise before the best window is learning, and must not be averaged into the healthy level.
        size = min(settings.window, len(series) - 1)
        peak = int(np.convolve(series[:-1], np.ones(size), "valid").argmax())
        before, fall = onset(series[peak:])
        if trigger == rule.trigger or fall > _NOTABLE:
            healthy = min(healthy, first + peak + before)
    return int(max(0, healthy))
