"""How far, and how surely, a share has fallen from its best. Shares are compared on the arcsine scale, where their
variance does not depend on their level.
"""

from typing import Any, NamedTuple

import numpy as np

from recuse.diagnostics.intervals import Array
from recuse.diagnostics.windows import trailing

# A healthy model's own rate wanders, so that no number of prompts makes a small fall certain. This is 5 points at 50%.
WANDER = 0.1
# The best stretch is the one that is highest after this many standard errors are taken off.
_CAUTION = 4


class Fall(NamedTuple):
    best: Array
    z: Array
    """Standard errors between the best and the present."""
    at: Any
    """The index of the step that the best stretch ends at."""


def _design_effect(sums: Array, steps: int) -> Array:
    """How many times more a step's groups vary than independent completions would. One window is too few to tell."""
    groups, count, share = sums[:, 0, 0], sums[:, 0, 1], sums[:, 0, 2] / sums[:, 0, 1]
    between = (sums[:, 2, 2] - 2 * share * sums[:, 1, 2] + share**2 * sums[:, 1, 1]) * groups / (groups - 1)
    # A step of one group says nothing of that, so its completions are taken to move as one.
    between = np.nan_to_num(np.where(groups > 1, between, count**2 * share * (1 - share)))
    return np.fmax(1, trailing(between, steps) / trailing(np.nan_to_num(count * share * (1 - share)), steps))


def fall_from_best(sums: Array, recent: int, stretch: int) -> Fall:
    """Compare the last `recent` steps with the best `stretch` of steps before them."""

    def over(steps: int) -> tuple[Array, Array, Array]:
        count, hits = trailing(sums[:, 0, 1:], steps).T
        return 2 * np.arcsin(np.sqrt((hits + 3 / 8) / (count + 3 / 4))), count, hits / count

    effect, (angle, count, _), past = _design_effect(sums, stretch), over(recent), over(stretch)
    surely = np.nan_to_num(past[0] - _CAUTION * np.sqrt(effect / past[1]), nan=-np.inf)
    best = np.maximum.accumulate(np.where(surely >= np.maximum.accumulate(surely), np.arange(len(sums)), 0))
    best_angle, best_count, best_share = (np.append(np.full(recent, np.nan), part[best])[: len(sums)] for part in past)
    z = (best_angle - angle) / np.sqrt(effect / best_count + effect / count + WANDER**2)
    return Fall(best_share, z, np.append(np.zeros(recent, int), best)[: len(sums)])
