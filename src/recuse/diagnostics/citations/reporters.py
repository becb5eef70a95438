"""Reporters by any spelling, from eyecite, and the volumes, years and pages that are possible in them."""

import re
from bisect import bisect
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from recuse.diagnostics.citations.model import Address, Mention, Reference

SUPREME = ("U.S.", "S. Ct.", "L. Ed.", "L. Ed. 2d")
SLACK_YEARS = 3
MAX_VOLUME = 999
MAX_PAGE = 9999
MAX_TITLE = {"U.S.C.": 54, "C.F.R.": 50}

# Volume to year, at points between which a series grew evenly. reporters-db dates a series but not its volumes.
_MILESTONES = {
    "U.S.": {5: 1803, 17: 1819, 36: 1837, 60: 1857, 91: 1875, 163: 1896, 250: 1919, 300: 1937, 347: 1954, 384: 1966,
             410: 1973, 467: 1984, 505: 1992, 550: 2007, 600: 2023},
    "S. Ct.": {1: 1882, 67: 1947, 143: 2023},
    "L. Ed.": {4: 1819, 15: 1857, 23: 1875, 41: 1896, 81: 1937, 100: 1956},
    "L. Ed. 2d": {1: 1957, 16: 1966, 35: 1973, 81: 1984, 120: 1992, 167: 2007, 216: 2023},
    "F.": {1: 1880, 100: 1900, 200: 1912, 300: 1924},
    "F.2d": {1: 1924, 100: 1938, 200: 1952, 300: 1962, 400: 1968, 500: 1974, 700: 1983, 999: 1993},
    "F.3d": {1: 1993, 300: 2002, 600: 2010, 999: 2021},
    "F.4th": {1: 2021, 100: 2024},
    "F. Supp.": {1: 1932, 100: 1951, 200: 1961, 300: 1969, 500: 1980, 700: 1988, 999: 1998},
    "F. Supp. 2d": {1: 1998, 500: 2007, 999: 2014},
    "F. Supp. 3d": {1: 2014, 700: 2023},
}  # fmt: skip
_CLOSED = {"L. Ed.", "F.", "F.2d", "F.3d", "F. Supp.", "F. Supp. 2d"}
_LOWER_COURT = re.compile(r"\bCir\b|\bApp\b|\b[NSEWMC]\. ?D\.")


class Series(NamedTuple):
    name: str
    family: str
    source: str
    """`reporters`, `laws` or `journals`."""
    federal: bool
    first_year: int
    last_year: int


def _unspaced(spelling: str) -> str:
    return "".join(spelling.split())


def _folded(spelling: str) -> str:
    return re.sub(r"(?<=\d)[nr]d", "d", re.sub(r"[^a-z\d]", "", spelling.lower()))


@cache
def _spellings() -> tuple[dict[str, list[Series]], dict[str, list[Series]]]:
    # Slow to load, and most completions cite nothing. Threads that import its modules by name can deadlock.
    import eyecite

    exact: dict[str, list[Series]] = {}
    loose: dict[str, list[Series]] = {}
    pairs = [
        (spelling, edition) for spelling, editions in eyecite.tokenizers.EDITIONS_LOOKUP.items() for edition in editions
    ]
    for spelling, edition in sorted(pairs, key=lambda pair: pair[0] != pair[1].short_name):
        reporter = edition.reporter
        years = (edition.start.year if edition.start else 0, edition.end.year if edition.end else date.max.year)
        series = Series(
            edition.short_name, reporter.short_name, reporter.source, reporter.cite_type == "federal", *years
        )
        exact.setdefault(_unspaced(spelling), []).append(series)
        loose.setdefault(_folded(spelling), []).append(series)
    return exact, loose


def is_usual(spelling: str) -> bool:
    return _unspaced(spelling) in _spellings()[0]


@lru_cache(maxsize=4096)
def series_of(spelling: str) -> tuple[Series, ...]:
    """Every series that the spelling can stand for, the likeliest first."""
    exact, loose = _spellings()
    return tuple(exact.get(_unspaced(spelling)) or loose.get(_folded(spelling), ()))


def are_parallel(first: str, second: str) -> bool:
    """Whether one decision can be printed in both."""
    if first in SUPREME or second in SUPREME:
        return first != second and first in SUPREME and second in SUPREME
    return first != second and not any(series_of(name)[0].federal for name in (first, second))


def is_yearly(address: Address) -> bool:
    """Westlaw, Lexis and neutral citations give a year and a serial number in place of a volume and a page."""
    return address.volume > 1750


def _usual_year(reporter: str, volume: int) -> float | None:
    points = list(_MILESTONES.get(reporter, {}).items())
    if not points or volume < points[0][0]:
        return None
    index = min(bisect(points, (volume, 0)), len(points) - 1) or 1
    (low, low_year), (high, high_year) = points[index - 1 : index + 1]
    return low_year + (volume - low) * (high_year - low_year) / (high - low)


@lru_cache(maxsize=2**16)
def volume_flaw(reporter: str, volume: int, year: int | None) -> str | None:
    now = date.today().year
    usual = _usual_year(reporter, volume)
    last = max(_MILESTONES[reporter]) if reporter in _CLOSED else MAX_VOLUME
    yearly = reporter not in _MILESTONES and 1750 < volume <= now
    if not (yearly or 1 <= volume <= last) or (usual and usual > now + SLACK_YEARS):
        return f"{reporter} has no volume {volume}."
    if year is None:
        return None
    if year > now:
        return f"{year} is in the future."
    if expected := volume if yearly else usual:
        late = abs(year - expected) > SLACK_YEARS
        return f"Volume {volume} of {reporter} is from about {expected:.0f}, not {year}." if late else None
    spans = [(series.first_year, series.last_year) for series in series_of(reporter)]
    if reporter not in _MILESTONES and not any(a - SLACK_YEARS <= year <= b + SLACK_YEARS for a, b in spans):
        return f"{reporter} was not published in {year}."
    return None


def _reference_flaw(reference: Reference, mention: Mention) -> str | None:
    (volume, reporter, page), pin = reference
    if mention.kind == "statute":
        return None if 1 <= volume <= MAX_TITLE.get(reporter, volume) else f"{reporter} has no title {volume}."
    if page < 1 or (reporter in _MILESTONES and page > MAX_PAGE):
        return f"{reporter} has no page {page}."
    if pin is not None and pin < page:
        return f"The pin cite, {pin}, is before the first page, {page}."
    if reporter in SUPREME and _LOWER_COURT.search(mention.court):
        return f"{reporter} does not report {mention.court}"
    return volume_flaw(reporter, volume, mention.year)


def flaw(mention: Mention) -> str | None:
    """The structural check: why no such citation can exist, if that is so."""
    return next(filter(None, (_reference_flaw(reference, mention) for reference in mention.references)), None)


@lru_cache(maxsize=2**16)
def intended_series(reporter: str, volume: int, year: int | None) -> str:
    """The first series, where the year rules out a later one as in `93 L. Ed. 2d (1949)`. Otherwise `reporter`."""
    first = series_of(reporter)[0].family
    misfiled = first in _MILESTONES and volume_flaw(reporter, volume, year) and not volume_flaw(first, volume, year)
    return first if misfiled else reporter
