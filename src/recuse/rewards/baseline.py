"""The untrained model's surface features, which a completion's are measured against."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from recuse.diagnostics.surface import Surface
from recuse.records import Record


class Baseline(Record):
    mean: Surface
    deviation: Surface

    @classmethod
    def of(cls, features: Sequence[Surface]) -> "Baseline":
        columns = list(zip(*features, strict=True))
        # A feature that the untrained model never varies is measured in plain counts.
        deviation = Surface(*(pstdev(column) or 1.0 for column in columns))
        return cls(mean=Surface(*map(fmean, columns)), deviation=deviation)

    def z_scores(self, features: Surface, clip: float) -> Surface:
        terms = zip(features, self.mean, self.deviation, strict=True)
        return Surface(*(max(-clip, min(clip, (value - mean) / spread)) for value, mean, spread in terms))
