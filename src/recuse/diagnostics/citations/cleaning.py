"""Text without the layout and markup that break up a citation, and the way back to places in the original."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

# The control characters are an apostrophe and a dash of Windows-1252, as case databases often hold them.
_PLAIN = {
    **dict.fromkeys("\u2018\u2019\x92", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2010\u2011\u2013\x96", "-"),
    **dict.fromkeys("\xad\u200b\ufeff", ""),
    **dict.fromkeys("\xb9\xb2\xb3\u2070\u2074\u2075\u2076\u2077\u2078\u2079", ""),  # a footnote's mark is no page digit
}
_MARKUP = r"""\*(?!(?<=[ \\]\*)\d{1,3}(?!\d|\ ?[A-Za-z]))   # but not the star of a Westlaw or Lexis page
    | _(?<!__)_?(?!_) | </?(?:i|em|b|strong|u)> | \\(?=[^\w\s]) | \]\(http[^\s)]{1,300}\)"""
_RUNNING_HEAD = r"""\n[ \f]*(?:Cite\ as:[^\n]{0,80}|\d{1,3}\ +[^a-z\d\n]{1,80}\ v\.\ [^a-z\n]{1,80})\s{1,200}
    (?:Syllabus|Opinion\ of\ [^\n]{1,30}|Per\ Curiam|[^\n]{1,30}\ J\.,\ (?:concurring|dissenting)[^\n]{0,40})(?=\n)"""

_STEPS: tuple[tuple[re.Pattern[str], Callable[[str], str]], ...] = (
    (re.compile(r"[^\x00-\x7f]"), lambda found: _PLAIN.get(found, unicodedata.normalize("NFKC", found))),
    (re.compile(_MARKUP, re.VERBOSE), lambda found: ""),
    (re.compile(_RUNNING_HEAD, re.VERBOSE), lambda found: ""),
    (re.compile(r"\s(?:\s+|(?<![ \n]))"), lambda found: "\n" if "\n" in found else " "),
    (re.compile(r"-\n(?<=[A-Za-z]-\n)(?=[a-z])"), lambda found: ""),
    (re.compile(r"-\n(?<=\w-\n)"), lambda found: "-"),
)


class Cleaned:
    def __init__(self, original: str) -> None:
        self.text = original
        self._length = len(original)
        self._shifts = [self._rewrite(*step) for step in _STEPS]

    def _rewrite(self, pattern: re.Pattern[str], substitute: Callable[[str], str]) -> tuple[list[int], list[int]]:
        """From each of the places on, this step has taken out so many characters."""
        places, removed = [0], [0]

        def replace(match: re.Match[str]) -> str:
            new = substitute(match[0])
            if len(new) != len(match[0]):
                removed.append(removed[-1] + len(match[0]) - len(new))
                places.append(match.end() - removed[-1])
            return new

        self.text = pattern.sub(replace, self.text)
        return places, removed

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        last = end - 1
        for places, removed in reversed(self._shifts):
            start, last = (place + removed[bisect_right(places, place) - 1] for place in (start, last))
        return start, min(last + 1, self._length)
