"""One statement of a response, with all that can be found out about it without a model."""

import re
from difflib import SequenceMatcher
from functools import cached_property

from recuse.judging.embedded.particulars import Particular, particulars
from recuse.judging.passages import Hit, Passages
from recuse.judging.statements import plain
from recuse.judging.terms import NOT, Term, polarity_differs, terms

CANDIDATES = 6
# Entailment models call unrelated sentences contradictory, so a contradiction must share its subject.
SAME_SUBJECT = 0.6
SAME_PLACE = 0.75
SAME_WORDS = 0.8

_NOT_ASSERTED = re.compile(
    r"=|\b(?:recommend|propos|suggest|should|could|would|if\b|assum|suppos|e\.g\.|example|instead|rather than|fallback"
    r"|counter|revis|amend|estimat|approx|about|roughly|total|nearly|over\b|more than|less than)"
)


class Claim:
    """`text` is the `quote` without its citations and its answer line."""

    def __init__(self, quote: str, text: str, sources: Passages, task: Passages) -> None:
        self.quote, self.text, self.terms = quote, text, terms(text)
        self.hits = sorted(sources.search(self.terms, CANDIDATES), key=self._rank)
        self.overlap = self.hits[0].overlap if self.hits else 0.0
        self.particulars = list(particulars(text, self.hits, sources, task)) if sources.all else []
        self.untraced = [particular for particular in self.particulars if not particular.is_traced]

    def _rank(self, hit: Hit) -> tuple[float, int]:
        """Of two passages that are about as close, the one that agrees comes first."""
        return 0.05 * polarity_differs(self.terms, hit.passage.terms) - round(hit.overlap, 6), len(hit.passage.text)

    @cached_property
    def displaced(self) -> Particular | None:
        """The figure, date or name whose place the sources most clearly give to another."""
        rivalled = [particular for particular in self.untraced if particular.rivals]
        return max(rivalled, key=lambda p: (not p.known, p.rivals[0].fit), default=None)

    @cached_property
    def is_misstated(self) -> bool:
        """A source says the same thing with another value, and this is no proposal, estimate or sum of its own."""
        if not self.displaced or len(self.displaced.rivals) > 1:
            return False
        (rival,) = self.displaced.rivals
        ours, theirs = (set(_NOT_ASSERTED.findall(text.lower())) for text in (self.text, rival.passage.text))
        words = sum(not term.is_fact and self.text[term.start].islower() for term in self.terms)
        return rival.fit >= SAME_PLACE and ours <= theirs and words >= 2

    @cached_property
    def is_reversed(self) -> bool:
        if self.overlap < SAME_SUBJECT:
            return False
        theirs = self.hits[0].passage.terms
        return polarity_differs(self.terms, theirs) or (
            self.overlap >= SAME_WORDS and polarity_differs(self.terms, theirs, loosely=True)
        )

    @cached_property
    def rewording(self) -> tuple[str, str] | None:
        """Where it follows a passage but for a word or two, as "falls" for "rises": that phrase, and it so changed."""
        if self.overlap < SAME_SUBJECT - 0.15:  # the new words count against the overlap
            return None
        passage = self.hits[0].passage
        ours, theirs = ([term.key for term in found] for found in (self.terms, passage.terms))
        steps = SequenceMatcher(None, theirs, ours, autojunk=False).get_opcodes()
        for at, (step, first, last, start, end) in enumerate(steps):
            old, new = passage.terms[first:last], self.terms[start:end]
            flanks = sum(equal[2] - equal[1] for equal in steps[max(0, at - 1) : at + 2] if equal[0] == "equal")
            if step == "replace" and flanks >= 2 and max(len(old), len(new)) <= 2 and _are_words(*old, *new):
                reach = passage.terms[max(0, first - 1) : last + 1]
                before, after = passage.text[reach[0].start : old[0].start], passage.text[old[-1].end : reach[-1].end]
                middles = passage.text[old[0].start : old[-1].end], self.text[new[0].start : new[-1].end]
                return plain(before + middles[0] + after), plain(before + middles[1] + after)
        return None

    @cached_property
    def is_copied(self) -> bool:
        """Its terms are an unbroken run of a passage's, with no negation left behind."""
        if not self.hits or self.untraced:
            return False
        ours, theirs = (" ".join(term.key for term in found) for found in (self.terms, self.hits[0].passage.terms))
        before, found, _ = f" {theirs} ".partition(f" {ours} ")
        return bool(found) and NOT not in before.split()[-3:]


def _are_words(*found: Term) -> bool:
    return all(term.kind == "word" for term in found)
