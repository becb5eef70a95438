"""Which pages a table can speak for.

The gap that a missing case leaves looks like a long opinion. So a page is known to be inside a case only where the
table gives that case's last page. Otherwise it is presumed to be, and only if the table as a whole is nearly complete.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from recuse.diagnostics.citations.model import Case, Listing
from recuse.diagnostics.intervals import wilson

MIN_CASES = 8
MAX_MEAN_LENGTH = 70
"""Pages from one case to the next. A table with fewer cases than that in a volume holds a selection."""
MAX_LENGTH = 200
"""A longer stretch without a case holds something that the table omits."""
# The United States Reports put orders at the back, after a jump in the page numbers to 801 or later.
ORDERS_FROM = 801
ORDERS_JUMP = 60
MIN_HELD = 0.9
"""The share of a reporter's cases that a table must be shown to exceed."""
_Z = 1.645  # one-sided, 95%


def complete_reporters(volumes: Iterable[Sequence[Case]]) -> set[str]:
    """A volume's case on page 1 is a sample of the real cases, so those that a table has show how much it holds.

    Some reporters open with other matter. One of those is as complete as the reporter whose cases it repeats.
    """
    opened: dict[str, list[bool]] = defaultdict(list)
    names: dict[str, set[str]] = defaultdict(set)
    for cases in volumes:
        reporter = cases[0].address.reporter
        names[reporter].update(case.name for case in cases)
        if len(cases) >= MIN_CASES:
            opened[reporter].append(any(case.address.page == 1 for case in cases))
    shown = [names[reporter] for reporter, flags in opened.items() if wilson(sum(flags), len(flags), _Z)[0] > MIN_HELD]
    return {reporter for reporter, own in names.items() if any(2 * len(own & held) > len(own) for held in shown)}


class Volume:
    def __init__(self, cases: Iterable[Case], *, complete: bool = False) -> None:
        self.cases = sorted(cases, key=lambda case: case.address.page)
        self._pages = [case.address.page for case in self.cases]
        self._starts = starts = sorted(set(self._pages))
        if self.cases and self.cases[0].address.reporter == "U.S.":
            jumps = (i for i, (a, b) in enumerate(pairwise(starts), 1) if b >= ORDERS_FROM and b - a >= ORDERS_JUMP)
            starts = starts[: next(jumps, None)]
        dense = len(starts) >= MIN_CASES and starts[-1] - starts[0] <= MAX_MEAN_LENGTH * len(starts)
        self._presumed_until = starts[-1] if complete and dense else 0

    def listing(self, page: int) -> Listing:
        first, after = bisect_left(self._pages, page), bisect_right(self._pages, page)
        if first < after:
            # An opinion on two companion cases is printed after the second, so a pin cite may run into the next case.
            bounds = self._starts[bisect_right(self._starts, page) :][1:2]
            ends = [case.last_page or 0 for case in self.cases[first:after]]
            bounds += [max(ends) + MAX_LENGTH] if all(ends) else []
            return Listing(tuple(self.cases[first:after]), covered=True, last_page=min(bounds, default=None))
        if first and self._runs_past(self.cases[first - 1], page):
            return Listing(within=self.cases[first - 1], covered=True)
        return Listing()

    def _runs_past(self, case: Case, page: int) -> bool:
        if case.last_page:
            return page < case.last_page  # the next can begin on the page where this one ends
        if page >= self._presumed_until:
            return False
        return self._pages[bisect_left(self._pages, page)] - case.address.page <= MAX_LENGTH
