"""Compare what a text cites with what a source lists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz.distance import OSA

from recuse.diagnostics.citations.model import (
    Address,
    Case,
    CaseSource,
    CheckedCitation,
    Listing,
    Mention,
    Reference,
    Status,
)
from recuse.diagnostics.citations.names import REVERSED, nearness, same_case, sides
from recuse.diagnostics.citations.repeats import resolve
from recuse.diagnostics.citations.reporters import flaw

MAX_SLIP = 100
"""A case cited this many pages from its place is miscited. Further off may be an order in the same case."""

MAX_SPLIT = 300

_WORST_FIRST: tuple[Status, ...] = ("wrong_name", "not_found", "unchecked", "verified", "not_covered")
_NOT_CASES = {
    "statute": "Statutes and regulations are not checked.",
    "journal": "Journals are not checked.",
    "unparsed": "The reporter is not a known one.",
}


class Finding(NamedTuple):
    status: Status
    reason: str = ""
    nearest: Case | None = None
    found: Case | None = None


def _same_year(mention: Mention, case: Case) -> bool:
    return None in (mention.year, case.year) or mention.year == case.year


def _is_slip(cited: Address, real: Address) -> bool:
    return abs(cited.page - real.page) <= MAX_SLIP or OSA.distance(str(cited.page), str(real.page)) == 1


def _absence(address: Address, within: Case | None) -> str:
    if within and within.last_page:
        return f"No case begins at {address}. That is inside {within}."
    place = f" That seems to be inside {within}." if within else ""
    return f"The source lists no case at {address}.{place} It may lack a real one, so look this up elsewhere."


class Verifier:
    def __init__(self, source: CaseSource, listings: Mapping[Address, Listing]) -> None:
        self._source = source
        self._listings = listings

    def check(self, mention: Mention) -> Finding:
        if mention.kind == "name":
            return self._name_alone(mention)
        if mention.kind in _NOT_CASES or not mention.references:
            return Finding("not_covered", _NOT_CASES.get(mention.kind, "It gives no volume and page."))
        check = self._short if mention.kind == "short" else self._full
        findings = [check(mention, reference) for reference in mention.references]
        cases = [finding.found for finding in findings if finding.status == "verified" and finding.found]
        if not mention.name and any(not same_case(case.name, cases[0].name) for case in cases[1:]):
            return Finding("not_found", f"These are different cases: {'; '.join(map(str, cases))}.", cases[0])
        worst = min(findings, key=lambda finding: _WORST_FIRST.index(finding.status))
        if worst.status == "verified" and len(cases) < len(findings):
            return worst._replace(reason="The source does not cover every parallel citation.")
        return worst

    def _nearest(self, mention: Mention, reporter: str = "U.S.") -> tuple[float, Case | None]:
        cases = self._source.named(mention.name) if len(sides(mention.name)) == 2 else ()
        scores = {name: nearness(mention.name, name) for name in {case.name for case in cases}}
        best = max(
            (case for case in cases if scores[case.name]),
            key=lambda case: (scores[case.name], _same_year(mention, case), case.address.reporter == reporter),
            default=None,
        )
        return scores[best.name] if best else 0, best

    def _name_alone(self, mention: Mention) -> Finding:
        score, case = self._nearest(mention)
        if case is None or mention.court or score == REVERSED:  # a case often has its parties reversed on appeal
            return Finding("not_covered", "Without a reporter, the source cannot rule it out.", case)
        if score < 1:
            return Finding("not_found", "The source has no case of this name, but has one like it.", case)
        if not _same_year(mention, case):
            return Finding("not_found", f"The source has no case of this name from {mention.year}.", case)
        return Finding("verified", "Only the name was given.", found=case)

    def _full(self, mention: Mention, reference: Reference) -> Finding:
        address, pin = reference
        listing = self._listings[address]
        if listing.failure:
            return Finding("unchecked", listing.failure)
        if not listing.cases:
            return self._absent(mention, address, listing)
        named = [case for case in listing.cases if not mention.name or same_case(mention.name, case.name)]
        if not named:
            return self._misnamed(mention, listing.cases[0])
        case = max(named, key=lambda case: _same_year(mention, case))
        if not _same_year(mention, case):
            return Finding("not_found", f"The year is {case.year}, not {mention.year}.", case, case)
        if pin is not None and not address.page <= pin <= (listing.last_page or pin):
            return Finding("not_found", f"Page {pin} is outside the case.", case, case)
        return Finding("verified", "" if mention.name else "No name was given.", found=case)

    def _misnamed(self, mention: Mention, there: Case) -> Finding:
        near = nearness(mention.name, there.name)
        if mention.name.endswith((" Case", " Cases")) or (mention.order and not near):
            return Finding("not_covered", f"The source lists {there}. This may be another name, or share its page.")
        score, named = self._nearest(mention, there.address.reporter)
        nearest = named if score == 1 or not near else there
        return Finding("wrong_name", f"{there.address} is {there.name}, not {mention.name}.", nearest or there, there)

    def _absent(self, mention: Mention, address: Address, listing: Listing) -> Finding:
        reason = _absence(address, listing.within)
        neighbours = self._source.neighbours(address)
        for case in neighbours if mention.name else ():
            if _same_year(mention, case) and _is_slip(address, case.address) and same_case(mention.name, case.name):
                return Finding("not_found", f"The source has this case at {case.address}, not {address}.", case)
        score, nearest = self._nearest(mention, address.reporter)
        likely = nearest if nearest and _same_year(mention, nearest) else None
        if flaw(mention) and any(case.address[:2] == address[:2] for case in neighbours):
            return Finding("not_found", reason, nearest)
        in_other_reporters_only = likely and score == 1 and likely.address.reporter != address.reporter
        if not listing.covered or in_other_reporters_only:
            return Finding("not_covered", f"The source does not cover {address}.", likely)
        if mention.order or mention.per_curiam:
            return Finding("not_covered", "The source may omit orders and summary decisions.", likely)
        return Finding("not_found", reason, nearest or listing.within)

    def _short(self, mention: Mention, reference: Reference) -> Finding:
        """A short form whose full citation is not in the text."""
        address = reference.address
        volume = [case for case in self._source.neighbours(address) if case.address[:2] == address[:2]]
        named = [case for case in volume if mention.name and same_case(mention.name, case.name)]
        if named:
            case = max(named, key=lambda case: (case.address.page <= address.page, case.address.page))
            verifier = Verifier(self._source, self._source.look_up([case.address]))
            return verifier._full(mention, Reference(case.address, address.page))
        if mention.name and volume:
            listing = self._source.look_up([address])[address]
            if there := listing.within or next(iter(listing.cases), None):
                finding = self._misnamed(mention, there)
                if finding.status == "wrong_name" and listing.within and not there.last_page:
                    return Finding("not_found", _absence(address, there), finding.nearest)
                return finding
        return Finding("not_covered", "The text has no full citation for this short form.")


def _completes(citation: Mention, before: Mention, status: Status) -> bool:
    """As in "In Roe v. Wade the Court held so. 410 U.S. 113". A name that is real may be only a mention."""
    is_bare = before.kind == "name" and not before.court and status != "verified"
    return is_bare and citation.kind == "full" and not citation.name and citation.start - before.end <= MAX_SPLIT


def verify(mentions: Sequence[Mention], source: CaseSource | None) -> list[CheckedCitation]:
    pairs = list(resolve(mentions))
    addresses = dict.fromkeys(r.address for _, form in pairs if form.kind == "full" for r in form.references)
    verifier = Verifier(source, source.look_up(addresses)) if source else None
    checked: list[CheckedCitation] = []
    for index, (mention, form) in enumerate(pairs):
        finding = Finding("not_covered", "No source of cases was given.")
        if verifier:
            is_split = index and _completes(form, pairs[index - 1][0], checked[-1].status)
            finding = verifier.check(replace(form, name=pairs[index - 1][0].name) if is_split else form)
        defect = flaw(mention)
        checked.append(
            CheckedCitation(
                text=mention.text,
                status=finding.status,
                nearest=str(finding.nearest) if finding.nearest else None,
                plausible=defect is None and mention.kind not in ("name", "unparsed"),
                kind=mention.kind,
                span=mention.span,
                normalized=tuple(str(r.address) for r in form.references if form.kind == "full"),
                found=str(finding.found) if finding.found else None,
                reason=finding.reason,
                flaw=defect,
            )
        )
    return checked
