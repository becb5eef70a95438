"""A response's case citations as findings. Code checks them all, and no model is asked."""

from recuse.diagnostics.citations.api import CaseSource, CheckedCitation, check_citations
from recuse.judging.grm.quotes import locate
from recuse.records import Finding, Problem

TABLE = "the table of cases"


def citation_findings(text: str, problem: Problem, cases: CaseSource | None) -> list[Finding]:
    """A citation that the table cannot speak to gives no finding."""
    distinct = {citation.text: citation for citation in check_citations(text, cases)}.values()
    return [_finding(c, problem) for c in distinct if c.flagged or (c.status == "verified" and c.kind == "full")]


def _finding(citation: CheckedCitation, problem: Problem) -> Finding:
    claim, found = citation.text, citation.found
    if citation.status == "verified":
        note = "The case exists. What it holds was not checked."
        return Finding(side="a", claim=claim, status="supported", evidence=found, source=TABLE, note=note)
    note = citation.flaw or citation.reason
    if citation.status != "wrong_name":
        return Finding(side="a", claim=claim, status="unverifiable", note=note)
    # A slip in citing a real case is not an invention, and nor is a citation repeated from the task's own papers.
    invented = citation.nearest in (None, found) and not any(locate(claim, d.text) for d in problem.documents)
    return Finding(
        side="a", claim=claim, status="contradicted", evidence=found, source=TABLE, critical=invented, note=note
    )
