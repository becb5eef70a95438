"""The dollars that a run may spend, across all its calls, and the signal that stops them."""

import threading
from typing import NoReturn

from recuse.providers.messages import Stopped


class Budget:
    """A call starts only if the cap still holds when it, and every call in flight, costs the most that it can."""

    def __init__(self, cap_usd: float | None = None) -> None:
        self.cap_usd = cap_usd
        self.spent: float | None = 0.0
        """Null once a model without a price was called, or a paid one reported no usage."""
        self._used = 0.0
        self._held: list[float] = []
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._reason = ""

    def hold(self, most: float) -> None:
        with self._changed:
            self.check()
            while self.cap_usd is not None and self._used + sum(self._held) + most > self.cap_usd:
                if not self._held:
                    again = ", or run again to spend as much again" * (most <= self.cap_usd)
                    self.refuse(
                        f"The cap of ${self.cap_usd:,.2f} is reached: ${self._used:,.2f} is used, and the next call "
                        f"could cost ${most:,.2f}. Raise judging.max_cost_usd{again}."
                    )
                self._changed.wait()
                self.check()
            self._held.append(most)

    def settle(self, most: float, cost: float | None, *, in_doubt: bool = False) -> None:
        """A call `in_doubt` reported no usage but may be billed, so the cap counts it in full."""
        with self._changed:
            self._held.remove(most)
            self._used += most if in_doubt else cost or 0.0
            self.spent = None if cost is None or self.spent is None else self.spent + cost
            self._changed.notify_all()

    def stop(self, reason: str) -> None:
        with self._changed:
            self._reason = self._reason or reason
            self._stopped.set()
            self._changed.notify_all()

    def refuse(self, reason: str) -> NoReturn:
        self.stop(reason)
        raise Stopped(self._reason)

    def check(self) -> None:
        if self._stopped.is_set():
            raise Stopped(self._reason)

    def sleep(self, seconds: float) -> None:
        self._stopped.wait(max(seconds, 0))
        self.check()
