"""When a call may start: within what the provider allows, and after its prefix is in the cache."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

CACHE_SECONDS = 300


class Throttle:
    """Halves the calls in flight when the provider throttles, and adds one for each round that goes well."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.limit = float(most)
        self.resume_at = 0.0
        self._running = 0
        self._slowed_at = 0.0
        self._free = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._free:
            self._free.wait_for(lambda: self._running < int(self.limit))
            self._running += 1
        try:
            yield
        finally:
            with self._free:
                self._running -= 1
                self._free.notify(max(int(self.limit) - self._running, 0))

    def went_well(self) -> None:
        with self._free:
            self.limit = min(self._most, self.limit + 1 / self.limit)

    def slow_down(self, started: float, wait: float | None) -> None:
        """Calls that were already in flight at the last slowing say nothing about the new limit."""
        with self._free:
            now = time.monotonic()
            self.resume_at = max(self.resume_at, now + (wait or 0))
            if started >= self._slowed_at:
                self.limit, self._slowed_at = max(1.0, self.limit / 2), now


class Prefixes:
    """One call writes a prefix to the provider's cache. The others wait, and read it at a fraction of the price."""

    def __init__(self) -> None:
        self._used_at: dict[int, float] = {}
        self._writing: set[int] = set()
        self._written = threading.Condition()

    @contextmanager
    def turn(self, prefix: int) -> Iterator[None]:
        with self._written:
            self._written.wait_for(lambda: prefix not in self._writing)
            now = time.monotonic()
            self._used_at = {key: at for key, at in self._used_at.items() if now - at < CACHE_SECONDS}
            first = prefix not in self._used_at
            if first:
                self._writing.add(prefix)
        try:
            yield
            with self._written:
                self._used_at[prefix] = time.monotonic()
        finally:
            if first:
                with self._written:
                    self._writing.remove(prefix)
                    self._written.notify_all()
