"""Checks a response's citations against the task's documents, and against a table of cases where there is one."""

from recuse.diagnostics.citations.api import CheckedCitation
from recuse.judging.passages import Passage, Passages
from recuse.judging.terms import NOT, terms
from recuse.records import Finding

MIN_SHARED_NAMES = 0.6


def citation_finding(citation: CheckedCitation, sources: Passages) -> Finding:
    finding = Finding(side="a", claim=citation.text, status="unverifiable")
    if passage := _cited_in(citation, sources):
        found = {"status": "supported", "evidence": passage.text, "source": passage.source}
    elif citation.status == "verified":
        found = {"status": "supported", "evidence": citation.found or "", "source": "the table of cases"}
    elif citation.flagged:
        note = citation.flaw or citation.reason
        # Only another case on the page shows an invention. A table can lack a case, and a wrong number may be a slip.
        critical = citation.status == "wrong_name"
        real = {"evidence": citation.found, "source": "the table of cases"} if citation.found else {}
        return finding.model_copy(update={"status": "contradicted", "critical": critical, "note": note, **real})
    else:
        found = {"note": "This citation is not in the task's documents, and no table of cases confirms it."}
    return finding.model_copy(update=found)


def _cited_in(citation: CheckedCitation, sources: Passages) -> Passage | None:
    cited = terms(citation.text)
    numbers = {term.key for term in terms(next(iter(citation.normalized), citation.text)) if term.is_fact}
    words = {term.key for term in cited if not term.is_fact} - {NOT}
    for passage, _ in sources.search(cited, 3):
        around = sources.around(passage)
        if numbers & {term.key for term in cited} <= around and len(words & around) >= MIN_SHARED_NAMES * len(words):
            return passage
    return None
