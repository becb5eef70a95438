"""Whether a statement's figures, dates and names stand where the sources put them. No model is needed for this."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

from recuse.judging.passages import Hit, Passage, Passages
from recuse.judging.terms import NOT, Term, terms

MIN_FIT = {"figure": 0.55, "result": 0.7, "name": 0.7, "capital": 0.85}
"""Of a rival's place. A word that is only capitalised may be no name at all."""
MIN_LEAD = 0.12
"""By which a rival must fit a place better than the statement's own value does anywhere."""
MIN_OWN_FIT = 0.12
NEAR = 6
MAX_OPERANDS = 12


class Rival(NamedTuple):
    """Another value that the sources have in a term's place."""

    passage: Passage
    term: Term
    fit: float


class Particular(NamedTuple):
    term: Term
    known: bool
    """The sources or the task have it somewhere, or it follows from the statement's other figures."""
    fit: float
    """How like the statement its best place in the sources is, from 0 to 1."""
    rivals: Sequence[Rival] = ()
    """The best first. Several mean that the place is one of a kind, as in a list, and so proves little."""

    @property
    def is_traced(self) -> bool:
        return self.known and not self.rivals and (self.fit >= MIN_OWN_FIT or not self.term.is_fact)


def particulars(text: str, hits: Sequence[Hit], sources: Passages, task: Passages) -> Iterator[Particular]:
    claim = terms(text)
    for at, term in enumerate(claim):
        if not (term.is_fact or (term.kind == "name" and (term.key in sources.names or term.key not in sources))):
            continue
        place = _Place(claim, at, sources)
        holders = [hit.passage for hit in sources.search(claim, 4, having=term.key)]
        fits = [place.fit(p, i) for p in holders for i, other in enumerate(p.terms) if other.bears_out(term)]
        fit = max(fits, default=0.0)
        follows = fit <= 1 - MIN_LEAD and _follows(term, claim, "=" in text)
        if fit > 1 - MIN_LEAD or (follows and "=" in text):
            yield Particular(term, True, 1)
            continue
        is_name = not term.is_fact and (term.key in sources.names or _is_proper(text, term))
        least = MIN_FIT["result" if follows else "figure" if term.is_fact else "name" if is_name else "capital"]
        if rivals := place.rivals(hits, max(least, fit + MIN_LEAD)):
            yield Particular(term, bool(fits) or follows or term.key in task, fit, rivals)
        elif follows or term.key in task:
            yield Particular(term, True, 1)
        elif term.is_fact or is_name:
            yield Particular(term, bool(holders if is_name else fits), fit)


class _Place:
    """A term's surroundings in a statement. Nearer and rarer terms count for more."""

    def __init__(self, claim: Sequence[Term], at: int, sources: Passages) -> None:
        self._term, self._sources = claim[at], sources
        self._context = [
            (term.key, index < at, abs(index - at) <= NEAR, sources.weight(term.key) / (3 + abs(index - at)))
            for index, term in enumerate(claim)
            if term.key not in (NOT, self._term.key)
        ]
        self._total = sum(weight for *_, weight in self._context)

    def fit(self, passage: Passage, at: int) -> float:
        """A term counts in full on the same side as in the statement, which tells "A pays B" from "B pays A"."""
        found = [term.key for term in passage.terms]
        sides = {True: set(found[:at]), False: set(found[at + 1 :])}
        near = {True: found[max(0, at - NEAR - 2) : at], False: found[at + 1 : at + NEAR + 3]}
        around = self._sources.around(passage)
        score = 0.0
        for key, is_before, is_near, weight in self._context:
            if key in (near if is_near else sides)[is_before]:
                score += weight
            elif key in around:
                score += weight * (0.6 if key in found else 0.4)
        return score / self._total if self._context else 0.0

    def rivals(self, hits: Sequence[Hit], least: float) -> list[Rival]:
        passages = [hit.passage for hit in hits if self._most(hit.passage) >= least]
        found = [rival for passage in passages for rival in self._rivals_in(passage) if rival.fit >= least]
        found.sort(key=lambda rival: -rival.fit)
        close = [rival for rival in found if rival.fit >= found[0].fit - MIN_LEAD / 2]
        return close[:1] + [rival for rival in close if rival.term.key != close[0].term.key]

    def _most(self, passage: Passage) -> float:
        """No place in the passage can fit better than this, which is much quicker to find."""
        around = self._sources.around(passage)
        return sum(weight for key, _, _, weight in self._context if key in around) / (self._total or 1)

    def _rivals_in(self, passage: Passage) -> Iterator[Rival]:
        """A value that the statement has elsewhere is a rival only if the two may have changed places."""
        stated = {key for key, *_ in self._context}
        may_be_swapped = any(other.bears_out(self._term) for other in passage.terms)
        for at, other in enumerate(passage.terms if len(stated) >= 2 else ()):
            is_alike = other.is_like(self._term) and (other.is_fact or other.key in self._sources.names)
            if (
                is_alike
                and not (other.bears_out(self._term) or self._term.bears_out(other))
                and (other.key in stated) <= may_be_swapped
            ):
                yield Rival(passage, other, self.fit(passage, at))


def _is_proper(text: str, term: Term) -> bool:
    """A capital that the layout does not explain."""
    if re.search(r"['\u2019]s$", text[term.start : term.end]):
        return True
    return text[term.start].isupper() and bool(
        re.search(r"(?:\b[A-Za-z]+,?|&|\b(?:Dr|Mr|Ms)\.) $", text[: term.start][-30:])
    )


def _follows(term: Term, claim: Sequence[Term], shows_working: bool) -> bool:
    """Whether arithmetic gives a figure from two others in the statement, or from three where it shows its working."""
    if not (value := term.value) or (value < 10 and term.kind == "number"):
        return False
    figures = [(t.kind, v) for t in claim if t.key != term.key and (v := t.value)][:MAX_OPERANDS]
    if any(
        math.isclose(value, r, rel_tol=0.003) for x, y in permutations(figures, 2) for r in _results(term.kind, x, y)
    ):
        return True
    operands = [v / 100 if kind == "percent" != term.kind else v for kind, v in figures if shows_working]
    return any(math.isclose(value, r) for triple in combinations(operands, 3) for r in (sum(triple), math.prod(triple)))


def _results(unit: str, one: tuple[str, float], other: tuple[str, float]) -> list[float]:
    """What two figures can give in that unit."""
    (x_unit, x), (y_unit, y) = one, other
    if x_unit == y_unit == unit:
        return [x + y, x - y]
    if x_unit == y_unit:
        return [100 * x / y, 100 * abs(x - y) / y] if unit == "percent" else [x / y]
    factor = y / 100 if y_unit == "percent" else y
    return [x * factor, x / factor] if x_unit == unit else []
