"""Whether a cited name is a real case's name as a lawyer would shorten it, or a near miss of it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import JaroWinkler

from recuse.diagnostics.citations import words as vocabulary
from recuse.diagnostics.citations.words import COMPANY, GOVERNMENTS, INSTITUTIONAL, SOVEREIGN, Word, align

# How alike the other party must be, when the party that matches is a private name or a government.
NEAR_PRIVATE = 0.84
NEAR_GOVERNMENT = 0.93
REVERSED = 0.5

_VERSUS = re.compile(r" (?:vs?\.?|versus) "), re.compile(r" (?:VS?\.?|Vs\.?) ")
_ALIAS = re.compile(r"\b(?:ex rel|a/?k/?a|d/?b/?a|f/?k/?a|doing business as|on behalf of|for the use of)\b\.?", re.I)
_QUALIFIERS = {"north", "south", "east", "west", "new", "n", "s", "e", "w"}


class Party(NamedTuple):
    words: tuple[Word, ...]
    head: tuple[int, ...]
    """Positions of the words that matter before the first comma, after which come offices and places."""
    company: bool
    person: bool

    @property
    def key(self) -> str:
        return "".join(self.words[index].text for index in self.head)


@lru_cache(maxsize=2**15)
def _party(text: str) -> Party:
    words = tuple(vocabulary.split_words(text))
    first = vocabulary.split_words(re.split(r"[,(]", _ALIAS.split(text)[0])[0])
    head = tuple(index for index, word in enumerate(first) if not word.optional)
    company = any(word.text in COMPANY for word in words[: len(first) + 1])
    body = any(word.text in ("of", "for") or {word.text, word.text[:-1]} & INSTITUTIONAL for word in first)
    party = Party(words, head, company, person=not (company or body))
    return party._replace(person=False) if party.key in GOVERNMENTS and len(head) > 1 else party


def sides(name: str) -> list[str]:
    """The two parties, or the one name of a case such as `In re Gault`."""
    parts = _VERSUS[0].split(name, 1)
    return parts if len(parts) == 2 else _VERSUS[1].split(name, 1)


def _identifies(matched: set[int], cited: Party, real: Party) -> bool:
    """Whether the matched words are enough: a person's surname, all of a state, the start of International Shoe."""
    if not real.head:
        return bool(matched)
    if real.key in GOVERNMENTS:
        return matched >= set(real.head[:2])
    if real.person:
        surnames = {real.head[-1]} | {i - 1 for i, word in enumerate(real.words) if word.text == "and"}
        return bool(matched & surnames) or matched >= set(real.head[:2])
    if cited.key in GOVERNMENTS and not cited.company:
        return matched >= set(real.head) or (real.head[-1] in matched and not real.company and len(real.head) < 4)
    if real.company and real.words[real.head[0]].text in INSTITUTIONAL:
        return real.head[0] in matched
    return any(not real.words[index].optional for index in matched)


def _accounts_for(cited: Party, real: Party, places: Sequence[set[int]], start: int) -> bool:
    """Whether the real party explains the cited words from `start` on."""
    matched: set[int] = set()
    for index, word in list(enumerate(cited.words))[start:]:
        if not (places[index] or word.optional or (len(word.text) == 1 and word.text not in _QUALIFIERS)):
            # A citation can add an office or a place that the source leaves out.
            added = cited.words[index - 1].text in ("of", "for", "at", "in") or index > max(cited.head, default=0)
            return added and matched >= set(real.head[-1:]) and _identifies(matched, cited, real)
        if not word.optional or len(places[index]) > 1 or any(not real.words[j].optional for j in places[index]):
            matched |= places[index]
    return _identifies(matched, cited, real)


def _is_party(cited: Party, real: Party, after_prose: bool) -> bool:
    places = align(cited.words, real.words)
    if all(word.optional for word in cited.words):
        sovereign = any(word.text in SOVEREIGN for word in cited.words) and real.key in GOVERNMENTS
        return sovereign or any(0 in place for place in places)
    if not any(places):
        return False
    return any(
        _accounts_for(cited, real, places, start) for start in (0, *_later_starts(cited, real, places, after_prose))
    )


def _later_starts(cited: Party, real: Party, places: Sequence[set[int]], after_prose: bool) -> Iterator[int]:
    """Given names can come before a surname, and capitalised prose before a plaintiff."""
    anchors = {0, *real.head[:1], *(real.head[-1:] if real.person else ())}
    for index, (before, word) in enumerate(pairwise(cited.words), 1):
        given_name = real.person and len(real.head) == 1 and real.key not in GOVERNMENTS and index <= 2 and cited.person
        stands_alone = not word.optional and len(word.text) > 1 and before.text not in _QUALIFIERS
        shortened_in_source = before.text == "of" and real.key not in GOVERNMENTS  # Brotherhood of Teamsters
        if places[index] & anchors and stands_alone and (after_prose or given_name or shortened_in_source):
            yield index


@lru_cache(maxsize=2**15)
def _same_party(cited: str, real: str, after_prose: bool = False) -> bool:
    return any(_is_party(_party(cited), _party(form), after_prose) for form in (real, *_ALIAS.split(real)[1:]))


def _is_part(cited: str, real: str) -> bool:
    words = _party(cited).words
    needed = [place for word, place in zip(words, align(words, _party(real).words), strict=True) if not word.optional]
    return bool(needed) and all(needed)


def same_case(cited: str, real: str) -> bool:
    if cited == real:
        return True
    ours, theirs = sides(cited), sides(real)
    if len(ours) == 1:
        return any(_is_part(cited, party) or _same_party(cited, party, after_prose=True) for party in theirs)
    return len(theirs) == 2 and _same_party(ours[0], theirs[0], after_prose=True) and _same_party(ours[1], theirs[1])


def _likeness(cited: str, real: str) -> float:
    ours, theirs = _party(cited), _party(real)
    if ours.key in GOVERNMENTS or not ours.head or not theirs.head:
        return 0
    if theirs.company and _is_part(cited, real):
        return NEAR_GOVERNMENT
    forms = {theirs.key, theirs.words[theirs.head[-1 if theirs.person else 0]].text}
    return max((JaroWinkler.similarity(ours.key, form) for form in forms if len(ours.key) < len(form) + 4), default=0)


def nearness(cited: str, real: str) -> float:
    """1 for the same name. Between 0 and 1 for a near miss: the parties reversed, or one right and one nearly so."""
    if same_case(cited, real):
        return 1
    ours, theirs = sides(cited), sides(real)
    if len(ours) != 2 or len(theirs) != 2:
        return 0
    if all(map(_same_party, ours, reversed(theirs))):
        return REVERSED
    for right, other in ((0, 1), (1, 0)):
        if _same_party(ours[right], theirs[right], after_prose=right == 0):
            needed = NEAR_GOVERNMENT if _party(theirs[right]).key in GOVERNMENTS else NEAR_PRIVATE
            likeness = _likeness(ours[other], theirs[other])
            return min(likeness, 0.99) if likeness >= needed else 0
    return 0
