"""`recuse.cite`, and the same check on a string for rewards, monitors and judges."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from recuse.diagnostics.citations.finding import find_citations
from recuse.diagnostics.citations.model import Address, Case, CaseSource, CheckedCitation, Listing, Status
from recuse.diagnostics.citations.table import read_cases
from recuse.diagnostics.citations.verify import verify

__all__ = [
    "CaseSource",
    "CheckedCitation",
    "CitationReport",
    "check_citations",
    "cite",
    "open_cases",
    "open_courtlistener",
]

COURTLISTENER = "https://www.courtlistener.com"


@dataclass(frozen=True)
class CitationReport:
    citations: list[CheckedCitation]

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(citation.status for citation in self.citations)
        return {status: counts[status] for status in get_args(Status)}

    @property
    def flagged(self) -> list[CheckedCitation]:
        return [citation for citation in self.citations if citation.flagged]

    @property
    def verified_share(self) -> float | None:
        """None for a text that cites nothing."""
        return self.counts["verified"] / len(self.citations) if self.citations else None


@dataclass(frozen=True)
class _TableFirst:
    """A table, and a second source for the addresses that it does not list."""

    table: CaseSource
    second: CaseSource

    def look_up(self, addresses: Collection[Address]) -> dict[Address, Listing]:
        listings = dict(self.table.look_up(addresses))
        asked = self.second.look_up([address for address, listing in listings.items() if not listing.cases])
        return listings | {address: listing for address, listing in asked.items() if listing.covered or listing.failure}

    def neighbours(self, address: Address) -> list[Case]:
        return list(self.table.neighbours(address))

    def named(self, name: str) -> list[Case]:
        return list(self.table.named(name))


def open_cases(path: str | Path) -> CaseSource:
    """A table with the columns name, citation and, optionally, year and last_page."""
    return read_cases(Path(path))


def open_courtlistener(url: str = COURTLISTENER, *, wait: float = 0) -> CaseSource:
    """The server at `url`, with the token in COURTLISTENER_API_TOKEN. A look-up waits up to `wait` s when throttled."""
    from recuse.diagnostics.citations.courtlistener import CourtListener

    return CourtListener(url, os.environ.get("COURTLISTENER_API_TOKEN", "").strip(), wait=wait)


def check_citations(text: str, source: CaseSource | None = None) -> list[CheckedCitation]:
    """Every citation in the text, in order. Without a source each is `not_covered`, and `plausible` still holds."""
    mentions = find_citations(text)
    return verify(mentions, source) if mentions else []


def cite(
    file: str | Path,
    cases: str | Path | CaseSource | None = None,
    *,
    courtlistener: bool | str = False,
    wait: float = 120,
) -> CitationReport:
    """Check the citations of a text, PDF or Word file. `courtlistener` is True, or the address of another server."""
    from recuse.formats.documents import read_document

    text = read_document(Path(file)).text
    source = open_cases(cases) if isinstance(cases, str | Path) else cases
    if courtlistener is not False:
        remote = open_courtlistener(COURTLISTENER if courtlistener is True else courtlistener, wait=wait)
        source = _TableFirst(source, remote) if source else remote
    return CitationReport(check_citations(text, source))
