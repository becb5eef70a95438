"""A table of real cases: a row for each citation, with the case's name and year."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from recuse.diagnostics.citations.cleaning import Cleaned
from recuse.diagnostics.citations.coverage import Volume, complete_reporters
from recuse.diagnostics.citations.finding import ADDRESS, find_citations
from recuse.diagnostics.citations.model import Address, Case, Listing
from recuse.diagnostics.citations.reporters import intended_series, series_of
from recuse.diagnostics.citations.search import NameIndex
from recuse.errors import BadInput
from recuse.formats.cells import NO_VALUES, count
from recuse.formats.tables import iter_table

_ALIASES = {
    **dict.fromkeys(("case", "case_name", "casename"), "name"),
    **dict.fromkeys(("cite", "citations"), "citation"),
}
_DATES = ("year", "decision_date", "date_decided", "date_filed", "date")
_YEAR = re.compile(r"(?<!\d)(?:1[6-9]|20)\d\d(?!\d)")

logger = logging.getLogger(__name__)


class CaseTable:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._by_name: dict[str, list[Case]] = defaultdict(list)
        self._by_volume: dict[tuple[int, str], list[Case]] = defaultdict(list)
        self._by_page: dict[int, list[Case]] = defaultdict(list)
        # These rows answer to the citation as the table has it too, but tell nothing of that volume's coverage.
        self._misfiled: dict[Address, list[Case]] = defaultdict(list)
        for case in cases:
            volume, written, page = case.address
            if (reporter := intended_series(written, volume, case.year)) != written:
                self._misfiled[case.address].append(case)
                case = case._replace(address=Address(volume, reporter, page))
            self._by_name[case.name].append(case)
            self._by_volume[volume, reporter].append(case)
            self._by_page[page].append(case)
        self._complete = complete_reporters(self._by_volume.values())
        self._volumes: dict[tuple[int, str], Volume] = {}
        self._names: NameIndex | None = None
        self._indexing = threading.Lock()

    def _volume(self, address: Address) -> Volume:
        key = address[:2]
        if key in self._by_volume and key not in self._volumes:
            self._volumes[key] = Volume(self._by_volume[key], complete=address.reporter in self._complete)
        return self._volumes.get(key) or Volume(())

    def look_up(self, addresses: Collection[Address]) -> dict[Address, Listing]:
        listings = {address: self._volume(address).listing(address.page) for address in addresses}
        for address in filter(self._misfiled.__contains__, addresses):
            listings[address] = Listing((*listings[address].cases, *self._misfiled[address]), covered=True)
        return listings

    def neighbours(self, address: Address) -> list[Case]:
        volume, reporter, page = address
        on_page = (
            c for c in self._by_page.get(page, ()) if (c.address.volume == volume) != (c.address.reporter == reporter)
        )
        return [*self._volume(address).cases, *on_page]

    def named(self, name: str) -> list[Case]:
        with self._indexing:
            self._names = self._names or NameIndex(self._by_name)
        return [case for found in self._names.search(name) for case in self._by_name[found]]


def _addresses(cell: str) -> list[Address]:
    if match := ADDRESS.fullmatch(cell):
        return [
            Address(int(match["volume"]), series.name, int(match["page"]))
            for series in series_of(match["reporter"])[:1]
        ]
    return [reference.address for m in find_citations(cell) if m.kind == "full" for reference in m.references]


def _last_page(cell: str, addresses: list[Address], where: str) -> int:
    if len(addresses) > 1:
        raise BadInput(f"{where} has one last_page for several citations. Give each a row.")
    with suppress(ValueError):
        if (page := count(cell)).is_integer() and page >= addresses[0].page:
            return int(page)
    raise BadInput(f"{where}: last_page is {cell!r:.40}. Give a page from {addresses[0].page} on, or none.")


def _read_cases(path: Path, unread: list[str]) -> Iterator[Case]:
    for number, cells in iter_table(path, ("name", "citation"), _ALIASES):
        name, date = cells["name"], next(filter(None, map(cells.get, _DATES)), "")
        found = _YEAR.search(date)
        if not found and date.lower() not in NO_VALUES:
            raise BadInput(f"{path}, row {number}: {date!r} holds no year. Write all four digits, or leave it empty.")
        year = int(found[0]) if found else None
        if not name:
            raise BadInput(f"{path}, row {number} has no name.")
        if not (name.isascii() and name.isprintable()):
            name = Cleaned(name).text.replace("\n", " ")
        addresses = _addresses(cells["citation"])
        if not addresses:
            unread.append(f"row {number}, {cells['citation']!r}")
            continue
        last = cells.get("last_page", "")
        last_page = None if last.lower() in NO_VALUES else _last_page(last, addresses, f"{path}, row {number}")
        for address in addresses:
            yield Case(name, address, year, last_page)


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
