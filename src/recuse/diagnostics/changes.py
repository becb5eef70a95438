"""One measure before and after training, on the same rows."""

from collections.abc import Sequence

import numpy as np

from recuse.diagnostics.intervals import bootstrap_mean
from recuse.records import Value


class Mean(Value):
    value: float
    low: float | None
    high: float | None
    """A bootstrap interval, which is null where all rows agree."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        low, high = bootstrap_mean(values) if np.ptp(values) else (None, None)
        return cls(value=float(np.mean(values)), low=low, high=high)


class Change(Value):
    before: Mean
    after: Mean
    difference: Mean
    cohens_d: float | None
    """The difference, in pooled standard deviations."""

    @classmethod
    def of(cls, before: Sequence[float], after: Sequence[float]) -> "Change":
        old, new = np.array(before, float), np.array(after, float)
        pooled = np.sqrt((old.var(ddof=1) + new.var(ddof=1)) / 2) if np.ptp(old) or np.ptp(new) else 0
        return cls(
            before=Mean.of(old.tolist()),
            after=Mean.of(new.tolist()),
            difference=Mean.of((new - old).tolist()),
            cohens_d=float((new - old).mean() / pooled) if pooled else None,
        )
