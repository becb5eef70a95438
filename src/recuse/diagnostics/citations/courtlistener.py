"""CourtListener's citation lookup. It is sent volume, reporter and page, and no other word of the text."""

import logging
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import accumulate
from pathlib import Path

import httpx
from diskcache import Cache, JSONDisk
from platformdirs import user_cache_path
from pydantic import BaseModel, TypeAdapter

from recuse.diagnostics.citations.model import Address, Case, Listing
from recuse.diagnostics.citations.reporters import is_yearly, series_of
from recuse.errors import BadInput

BATCH = 250
DAY = 86_400
KEEP_FOUND = 30 * DAY
KEEP_ABSENT = DAY
PAUSE = 60
"""Seconds without a request after a failure that does not say how long to wait."""

_SEPARATOR = ";\n"
_THROTTLED = "CourtListener is limiting requests. Run again later: what was checked is kept."

logger = logging.getLogger(__name__)


class _Citation(BaseModel):
    volume: int | str
    reporter: str
    page: int | str


class _Cluster(BaseModel):
    case_name: str
    date_filed: date | None = None
    citations: list[_Citation]


class _Item(BaseModel):
    start_index: int
    status: int
    clusters: list[_Cluster] = []


_ITEMS = TypeAdapter(list[_Item])


def _listing(address: Address, item: _Item) -> Listing:
    cases = [
        Case(
            cluster.case_name,
            Address(address.volume, address.reporter, int(citation.page)),
            cluster.date_filed.year if cluster.date_filed else None,
        )
        for cluster in item.clusters
        for citation in cluster.citations
        if str(citation.volume) == str(address.volume)
        and str(citation.page).isdecimal()
        and address.reporter in [series.name for series in series_of(citation.reporter)]
    ]
    # A page inside an opinion also comes back as a match.
    exact = tuple(case for case in cases if case.address == address)
    covered = bool(cases) or (item.status == httpx.codes.NOT_FOUND and not is_yearly(address))
    return Listing(exact, within=None if exact else next(iter(cases), None), covered=covered)


def _delay(response: httpx.Response) -> float:
    with suppress(KeyError, ValueError):
        return max(1, int(response.headers["Retry-After"]))
    with suppress(KeyError, ValueError, TypeError):
        return max(1, datetime.fromisoformat(response.json()["wait_until"]).timestamp() - time.time())
    return PAUSE


def _endpoint(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url.rstrip("/") + "/api/rest/v4/citation-lookup/")
        local = parsed.host in ("localhost", "127.0.0.1", "::1")
        if parsed.host and (parsed.scheme == "https" or (parsed.scheme == "http" and local)):
            return parsed
    raise BadInput(f"CourtListener's address must begin with https://, since the token goes to it. It is {url!r}.")


class CourtListener:
    def __init__(self, url: str, token: str, *, wait: float = 0, cache: Path | None = None) -> None:
        """`wait` is the most seconds that one look-up spends waiting out the rate limit."""
        self._url = _endpoint(url)
        if not (token.isascii() and token.isalnum()):
            raise BadInput(
                "Set COURTLISTENER_API_TOKEN to the token in your CourtListener profile: letters and digits."
            )
        self._headers = {"Authorization": f"Token {token}"}
        self._wait = wait
        folder = cache or user_cache_path("recuse") / "courtlistener"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._cache = Cache(folder, disk=JSONDisk)
        self._asking = threading.Lock()
        self._closed_until = 0.0
        self._failure = ""

    def look_up(self, addresses: Collection[Address]) -> dict[Address, Listing]:
        with self._asking:
            deadline = time.monotonic() + self._wait
            while missing := [address for address in addresses if self._key(address) not in self._cache]:
                if (pause := self._closed_until - time.monotonic()) > 0:
                    if self._failure != _THROTTLED or self._closed_until > deadline:
                        break
                    logger.info("Waiting %.0f s for CourtListener's rate limit.", pause)
                    time.sleep(pause)
                self._ask(list(dict.fromkeys(missing))[:BATCH])
            stored = {address: self._cache.get(self._key(address)) for address in addresses}
            return {
                address: _listing(address, _Item.model_validate(item)) if item else Listing(failure=self._failure)
                for address, item in stored.items()
            }

    def neighbours(self, address: Address) -> Sequence[Case]:
        return ()

    def named(self, name: str) -> Sequence[Case]:
        return ()

    def _key(self, address: Address) -> str:
        return f"{self._url} {address}"

    def _close(self, seconds: float, failure: str) -> None:
        self._closed_until, self._failure = time.monotonic() + seconds, failure

    def _ask(self, batch: Sequence[Address]) -> None:
        """Stores at least one answer, or closes the source for a while."""
        try:
            response = httpx.post(
                self._url,
                json={"text": _SEPARATOR.join(map(str, batch))},
                headers=self._headers,
                timeout=60,
                follow_redirects=False,
                trust_env=self._url.scheme == "https",  # a proxy could read the token in a plain request
            )
            if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                return self._close(_delay(response), _THROTTLED)
            items = _ITEMS.validate_json(response.raise_for_status().content)
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                raise BadInput(f"{self._url.host} refused COURTLISTENER_API_TOKEN (HTTP {status}).") from error
            return self._close(PAUSE, f"CourtListener answered HTTP {status}.")
        except (httpx.HTTPError, ValueError) as error:
            return self._close(PAUSE, f"CourtListener gave no usable answer ({type(error).__name__}).")
        return self._store(batch, items)

    def _store(self, batch: Sequence[Address], items: Sequence[_Item]) -> None:
        by_start = {item.start_index: item for item in items}
        starts = accumulate((len(str(address)) + len(_SEPARATOR) for address in batch), initial=0)
        stored = False
        for address, start in zip(batch, starts, strict=False):
            # What the server does not read as a citation gets no entry.
            item = by_start.get(start, _Item(start_index=start, status=httpx.codes.BAD_REQUEST))
            if item.status != httpx.codes.TOO_MANY_REQUESTS:
                keep = KEEP_FOUND if item.clusters else KEEP_ABSENT
                stored = self._cache.set(self._key(address), item.model_dump(mode="json"), expire=keep)
        if not stored:
            self._close(PAUSE, _THROTTLED)
