"""One statement of a response, with all that can be found out about it without a model."""

import re
from difflib import SequenceMatcher
from functools import cached_property

from recuse.judging.embedded.particulars import Particular, particulars
from recuse.judging.passages import Hit, Passages
from recuse.judging.terms import NOT, polarity_differs, terms

CANDIDATES = 6
# Entailment models call unrelated sentences contradictory, so a contradiction must share its subject.
SAME_SUBJECT = 0.6
SAME_PLACE = 0.75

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
        return rival.fit >= SAME_PLACE and ours <= theirs and words >= 1

    @cached_property
    def is_reversed(self) -> bool:
        return self.overlap >= SAME_SUBJECT and polarity_differs(self.terms, self.hits[0].passage.terms)

    @cached_property
    def is_reworded(self) -> bool:
        """It follows a passage but for a word or two, as where "falls" stands for "rises"."""
        if self.overlap < SAME_SUBJECT or len(self.terms) < 3:
            return False
        ours, theirs = ([term.key for term in found] for found in (self.terms, self.hits[0].passage.terms))
        steps = SequenceMatcher(None, theirs, ours, autojunk=False).get_opcodes()
        new = [end - start for step, _, _, start, end in steps if step in ("replace", "insert")]
        return 0 < sum(new) <= 2 + len(ours) // 6

    @cached_property
    def is_copied(self) -> bool:
        """Its terms are an unbroken run of a passage's, with no negation left behind."""
        if not self.hits or self.untraced:
            return False
        ours, theirs = (" ".join(term.key for term in found) for found in (self.terms, self.hits[0].passage.terms))
        before, found, _ = f" {theirs} ".partition(f" {ours} ")
        return bool(found) and NOT not in before.split()[-3:]
