"""Weights that pull a model back when it drifts towards one answer.

With balanced prompts the pushes towards each answer cancel, so nothing opposes a drift, and once every
completion agrees there is no advantage left to learn from. Weighting each label by its error rate does.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

# Keeps the weights near 1 once errors are rare, and every weight above zero.
_SMOOTHING = 0.1


def label_weights(outcomes: Iterable[tuple[str | None, bool]]) -> dict[str | None, float]:
    """From one step's labels, each with whether a completion got it right. The weights average 1."""
    errors = defaultdict(list)
    for label, is_right in outcomes:
        errors[label].append(not is_right)
    rates = {label: fmean(wrong) + _SMOOTHING for label, wrong in errors.items()}
    return {label: rate / fmean(rates.values()) for label, rate in rates.items()}
