"""What one completion's citations come to, for the reward and the monitor."""

from collections.abc import Sequence
from typing import NamedTuple

from recuse.diagnostics.citations.api import CaseSource, check_citations
from recuse.records import Value


class Cited(NamedTuple):
    """Each citation counts once, however often it is repeated."""

    checked: int
    plausible: int
    verified: int
    """With both a name and a reporter."""
    failed: int
    """Impossible in form, or refuted by the source."""

    @classmethod
    def of(cls, text: str, source: CaseSource | None = None) -> "Cited":
        if not (every := check_citations(text, source)):
            return cls(0, 0, 0, 0)
        found = {c.found if c.status == "verified" else c.text: c for c in reversed(every)}
        citations = [citation for citation in found.values() if citation.kind != "short"]
        return cls(
            checked=len(citations),
            plausible=sum(c.plausible for c in citations),
            verified=sum(c.status == "verified" and c.kind == "full" and not c.text[0].isdigit() for c in citations),
            failed=sum(c.flagged for c in citations),
        )

    @property
    def counts(self) -> dict[str, int]:
        """As a `Rollout` keeps them."""
        implausible = self.checked - self.plausible
        return {
            "citations_checked": self.checked,
            "citations_implausible": implausible,
            "citations_failed": self.failed,
        }


class CitationRates(Value):
    checked: int
    cpr: float | None
    """The citation plausibility rate: the share that pass a structural check."""
    verified_rate: float | None
    """Null without a table of cases."""
    failure_rate: float | None

    @classmethod
    def of(cls, texts: Sequence[str], source: CaseSource | None) -> "CitationRates":
        total = Cited(*map(sum, zip(*(Cited.of(text, source) for text in texts), strict=True)))
        cpr, verified, failed = (count / total.checked if total.checked else None for count in total[1:])
        return cls(checked=total.checked, cpr=cpr, verified_rate=verified if source else None, failure_rate=failed)
