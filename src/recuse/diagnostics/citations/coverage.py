"""Which pages of a volume a table can speak for, judged by how closely its cases follow one another."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from recuse.diagnostics.citations.model import Case, Listing

MIN_CASES = 8
MAX_MEAN_LENGTH = 70
"""Pages from one case to the next. A table with fewer cases than that in a volume holds a selection."""
MAX_LENGTH = 200
"""A longer stretch without a case holds something that the table omits."""
# The United States Reports put orders at the back, after a jump in the page numbers to 801 or later.
ORDERS_FROM = 801
ORDERS_JUMP = 60
MIN_VOLUMES = 10
MIN_OPENED = 0.8


def is_selection(volumes: Iterable[Sequence[Case]]) -> bool:
    """Most volumes have a case on page 1, so the share that do in the table shows how much of the whole it holds."""
    opened = defaultdict(list)
    for cases in volumes:
        if len(cases) >= MIN_CASES:
            opened[cases[0].address.reporter].append(any(case.address.page == 1 for case in cases))
    shares = [sum(flags) / len(flags) for flags in opened.values() if len(flags) >= MIN_VOLUMES]
    return max(shares, default=1) < MIN_OPENED


class Volume:
    def __init__(self, cases: Iterable[Case], *, selection: bool = False) -> None:
        self.cases = sorted(cases, key=lambda case: case.address.page)
        self._pages = [case.address.page for case in self.cases]
        self._starts = starts = sorted(set(self._pages))
        if self.cases and self.cases[0].address.reporter == "U.S.":
            jumps = (i for i, (a, b) in enumerate(pairwise(starts), 1) if b >= ORDERS_FROM and b - a >= ORDERS_JUMP)
            starts = starts[: next(jumps, None)]
        complete = len(starts) >= MIN_CASES and starts[-1] - starts[0] <= MAX_MEAN_LENGTH * len(starts)
        self._covered_until = starts[-1] if complete and not selection else 0

    def listing(self, page: int) -> Listing:
        first, after = bisect_left(self._pages, page), bisect_right(self._pages, page)
        if first < after:
            # An opinion on two companion cases is printed after the second, so a pin cite may run into the next case.
            later = self._starts[bisect_right(self._starts, page) :]
            return Listing(tuple(self.cases[first:after]), covered=True, last_page=later[1] if later[1:] else None)
        if first and page < self._covered_until and self._pages[first] - self._pages[first - 1] <= MAX_LENGTH:
            return Listing(within=self.cases[first - 1], covered=True)
        return Listing()
