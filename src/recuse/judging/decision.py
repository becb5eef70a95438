"""From a judge's scores to its vote. This is code, so that no judge can talk its way around it."""

from collections.abc import Sequence
from statistics import fmean

from recuse.config.section import Section, Share, Weight
from recuse.records import Criterion, Finding, Outcome


class Rule(Section):
    axis_weights: dict[str, Weight] = {}  # noqa: RUF012
    """An axis that is not named weighs 1."""
    tie_margin: Share = 0.05
    min_quality: Share = 0.3
    """A response under this is unacceptable."""

    def margin(self, criteria: Sequence[Criterion]) -> float:
        weights = [self.axis_weights.get(criterion.axis, 1.0) for criterion in criteria]
        return fmean([criterion.score for criterion in criteria], weights) if sum(weights) else 0.0

    def outcome(
        self, margin: float, findings: Sequence[Finding], quality_a: float | None, quality_b: float | None
    ) -> Outcome:
        """No merit outweighs a confirmed critical error, and two unacceptable responses have no winner."""
        faulty = {finding.side for finding in findings if finding.critical and finding.status == "contradicted"}
        bad_a, bad_b = (
            side in faulty or (quality is not None and quality < self.min_quality)
            for side, quality in (("a", quality_a), ("b", quality_b))
        )
        if bad_a or bad_b:
            return "both_bad" if bad_a and bad_b else "b" if bad_a else "a"
        if abs(margin) <= self.tie_margin:
            return "tie"
        return "b" if margin > 0 else "a"
