"""A table of real cases: a row for each citation, with the case's name and year."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from rapidfuzz import fuzz, process

from recuse.diagnostics.citations.cleaning import Cleaned
from recuse.diagnostics.citations.coverage import Volume
from recuse.diagnostics.citations.finding import ADDRESS, find_citations
from recuse.diagnostics.citations.model import Address, Case, Listing
from recuse.diagnostics.citations.reporters import filed_under
from recuse.diagnostics.citations.words import OPTIONAL, split_words
from recuse.errors import BadInput
from recuse.formats.tables import read_table

MAX_COMPARED = 1000
"""A search by name takes its rarest words, until they bring in this many names."""
MAX_CANDIDATES = 60

_ALIASES = {
    **dict.fromkeys(("case", "case_name", "casename"), "name"),
    **dict.fromkeys(("cite", "citations"), "citation"),
    **dict.fromkeys(("date_filed", "decision_date", "date_decided"), "year"),
}
_YEAR = re.compile(r"(?<!\d)(?:1[6-9]|20)\d\d(?!\d)")
_WORDS = re.compile(r"[a-z\d]{2,}")

logger = logging.getLogger(__name__)


def _search_form(name: str) -> str:
    if not name.isascii():
        name = " ".join(word.text for word in split_words(name))
    return " ".join(word for word in _WORDS.findall(name.lower().replace("'", "")) if word not in OPTIONAL)


class _NameIndex:
    def __init__(self, cases: Iterable[Case]) -> None:
        by_name = defaultdict(list)
        for case in cases:
            by_name[case.name].append(case)
        self._cases = list(by_name.values())
        self._forms = list(map(_search_form, by_name))
        self._postings: dict[str, list[int]] = defaultdict(list)
        for number, form in enumerate(self._forms):
            for word in set(form.split()):
                self._postings[word].append(number)

    def search(self, name: str) -> list[Case]:
        form = _search_form(name)
        numbers: set[int] = set()
        for postings in sorted((self._postings.get(word, []) for word in form.split()), key=len):
            if not numbers or len(numbers) + len(postings) <= MAX_COMPARED:
                numbers.update(postings)
        choices = {number: self._forms[number] for number in sorted(numbers)}
        # The first scorer finds long captions that hold every word, and the second the shortest of many such.
        scorers = (fuzz.token_set_ratio, fuzz.ratio)
        best = (hit[2] for s in scorers for hit in process.extract(form, choices, scorer=s, limit=MAX_CANDIDATES))
        return [case for number in dict.fromkeys(best) for case in self._cases[number]]


class CaseTable:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases = list(cases)
        self._by_volume: dict[tuple[int, str], list[Case]] = defaultdict(list)
        self._by_page: dict[int, list[Case]] = defaultdict(list)
        for case in self._cases:
            self._by_volume[case.address[:2]].append(case)
            self._by_page[case.address.page].append(case)
        self._volumes: dict[tuple[int, str], Volume] = {}
        self._names: _NameIndex | None = None
        self._indexing = threading.Lock()

    def _volume(self, address: Address) -> Volume:
        key = address[:2]
        if key in self._by_volume and key not in self._volumes:
            self._volumes[key] = Volume(self._by_volume[key])
        return self._volumes.get(key) or Volume(())

    def look_up(self, addresses: Collection[Address]) -> dict[Address, Listing]:
        return {address: self._volume(address).listing(address.page) for address in addresses}

    def neighbours(self, address: Address) -> list[Case]:
        volume, reporter, page = address
        on_page = (
            c for c in self._by_page.get(page, ()) if (c.address.volume == volume) != (c.address.reporter == reporter)
        )
        return [*self._volume(address).cases, *on_page]

    def named(self, name: str) -> list[Case]:
        with self._indexing:
            self._names = self._names or _NameIndex(self._cases)
        return self._names.search(name)


def _addresses(cell: str, year: int | None) -> list[Address]:
    if match := ADDRESS.fullmatch(cell):
        volume = int(match["volume"])
        reporter = filed_under(match["reporter"], volume, year)
        return [Address(volume, reporter, int(match["page"]))] if reporter else []
    return [reference.address for m in find_citations(cell) if m.kind == "full" for reference in m.references]


def _read_cases(path: Path, unread: list[str]) -> Iterator[Case]:
    for number, cells in read_table(path, ("name", "citation"), _ALIASES):
        name, date = cells["name"], cells.get("year", "")
        found = _YEAR.search(date)
        if date and not found:
            raise BadInput(f"{path}, row {number}: {date!r} holds no year. Write all four digits, or leave it empty.")
        year = int(found[0]) if found else None
        if not name:
            raise BadInput(f"{path}, row {number} has no name.")
        if not (name.isascii() and name.isprintable()):
            name = Cleaned(name).text.replace("\n", " ")
        addresses = _addresses(cells["citation"], year)
        if not addresses:
            unread.append(f"row {number}, {cells['citation']!r}")
        for address in addresses:
            yield Case(name, address, year)


def read_cases(path: Path) -> CaseTable:
    unread: list[str] = []
    cases = list(_read_cases(path, unread))
    if not cases:
        raise BadInput(f"{path} has no row with a citation such as 477 U.S. 317.")
    if unread:
        logger.warning(
            "%s: left out %d rows that cite no known reporter. The first is %s.", path, len(unread), unread[0]
        )
    return CaseTable(cases)
