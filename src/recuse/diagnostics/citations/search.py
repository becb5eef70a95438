"""Picks from many case names the few that are worth comparing with one."""

import re
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import fuzz, process

from recuse.diagnostics.citations.words import OPTIONAL, split_words

MAX_COMPARED = 600
"""A search takes its rarest words, until they bring in this many names."""
MAX_CANDIDATES = 12

_WORDS = re.compile(r"[a-z\d]{2,}")


def _search_form(name: str) -> str:
    if not name.isascii():
        name = " ".join(word.text for word in split_words(name))
    return " ".join(word for word in _WORDS.findall(name.lower().replace("'", "")) if word not in OPTIONAL)


class NameIndex:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._forms = list(map(_search_form, self._names))
        self._postings: dict[str, list[int]] = defaultdict(list)
        for number, form in enumerate(self._forms):
            for word in set(form.split()):
                self._postings[word].append(number)

    def search(self, name: str) -> list[str]:
        form = _search_form(name)
        numbers: set[int] = set()
        for postings in sorted((self._postings.get(word, []) for word in form.split()), key=len):
            if not numbers or len(numbers) + len(postings) <= MAX_COMPARED:
                numbers.update(postings)
        choices = {number: self._forms[number] for number in sorted(numbers)}
        # The first scorer finds long captions that hold every word, and the second the shortest of many such.
        scorers = (fuzz.token_set_ratio, fuzz.ratio)
        best = (hit[2] for s in scorers for hit in process.extract(form, choices, scorer=s, limit=MAX_CANDIDATES))
        return [self._names[number] for number in dict.fromkeys(best)]
