"""Checks a response's statements against the sources: exactly where that is enough, and by entailment where not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from recuse.judging.embedded.claims import SAME_SUBJECT, SAME_WORDS, Claim
from recuse.judging.embedded.particulars import Particular
from recuse.judging.encoders import Entailment, Inference, Retriever
from recuse.judging.passages import Passage
from recuse.judging.statements import plain
from recuse.records import Finding

RELATED = 0.2
MAX_UNSUSPECTED = 20
"""Statements of one response that go to the entailment model only for their support, the closest first."""
MAX_PREMISES = 2


@dataclass(frozen=True)
class Checked:
    claim: Claim
    finding: Finding
    passage: Passage | None = None
    is_doubtful: bool = False
    """It departs from the sources, though they are not shown to contradict it."""

    @property
    def lapses(self) -> list[str]:
        """Named by what is wrong and not by the wording, so that one which two responses share cancels."""
        claim, is_contradicted = self.claim, self.finding.status == "contradicted"
        if not (self.is_doubtful or is_contradicted):
            return []
        values = [p.term.key for p in claim.untraced for _ in range(1 if p.known else 2)]
        return values + [f"passage {self.passage and self.passage.number}"] * (
            is_contradicted + (claim.is_reversed or not values)
        )


@dataclass(frozen=True)
class Checker:
    entailment: Entailment
    retriever: Retriever | None
    confidence: float

    def check(self, claims: Sequence[Claim]) -> list[Checked]:
        unsettled = [claim for claim in claims if claim.overlap >= RELATED and not claim.is_copied]
        # A small model misses one changed word in a long sentence, and sees it in a short phrase.
        phrases = {claim: claim.rewording for claim in unsettled if claim.rewording}
        inferred = zip(phrases, self.entailment.infer(list(phrases.values())), strict=True)
        altered = {claim for claim, inference in inferred if inference.contradiction >= self.confidence}
        suspects = dict.fromkeys(c for c in unsettled if c.is_misstated or c.is_reversed or c in altered)
        others = sorted((c for c in unsettled if not c.untraced and c not in suspects), key=lambda c: -c.overlap)
        premises = self._premises([*suspects, *others[:MAX_UNSUSPECTED]])
        pairs = [(passage.premise, plain(claim.text)) for claim, passages in premises.items() for passage in passages]
        inferences = iter(self.entailment.infer(pairs))
        weighed = {claim: [(p, next(inferences)) for p in passages] for claim, passages in premises.items()}
        return [self._decide(claim, weighed.get(claim, []), claim in altered) for claim in claims]

    def _premises(self, claims: Sequence[Claim]) -> dict[Claim, list[Passage]]:
        found = {claim: _candidates(claim) for claim in claims}
        if self.retriever:
            vague = [claim for claim in claims if len(found[claim]) > MAX_PREMISES]
            searches = [(plain(claim.text), [passage.premise for passage in found[claim]]) for claim in vague]
            for claim, places in zip(vague, self.retriever.nearest(searches, MAX_PREMISES), strict=True):
                found[claim] = [found[claim][at] for at in places]
        return {claim: passages[:MAX_PREMISES] for claim, passages in found.items()}

    def _decide(self, claim: Claim, weighed: Sequence[tuple[Passage, Inference]], is_altered: bool) -> Checked:
        if claim.is_copied:
            return _checked(claim, "supported", claim.hits[0].passage)
        support = next((p for p, inference in weighed if inference.entailment >= self.confidence), None)
        denial = next((p for p, inference in weighed if inference.contradiction >= self.confidence), None)
        if claim.displaced and (claim.is_misstated or not (claim.is_reversed or is_altered)):
            return _displaced(claim, claim.displaced, is_denied=bool(denial), is_entailed=bool(support))
        if denial and (claim.is_reversed or is_altered):
            return _checked(claim, "contradicted", denial, "The source says otherwise.")
        if (claim.is_reversed or is_altered) and (claim.overlap >= SAME_WORDS or not support):
            note = "It follows the source but for a word that may change the sense."
            return _checked(claim, "unverifiable", claim.hits[0].passage, note, doubt=True)
        if claim.untraced:
            named = ", ".join(dict.fromkeys(claim.text[p.term.start : p.term.end] for p in claim.untraced))
            return _checked(claim, "unverifiable", None, f"No source has {named} in such a place.", doubt=True)
        return _checked(claim, "supported" if support else "unverifiable", support)


def _candidates(claim: Claim) -> list[Passage]:
    if claim.displaced and claim.is_misstated:
        return [claim.displaced.rivals[0].passage]
    passages = [hit.passage for hit in claim.hits]
    return passages[:1] if claim.overlap >= SAME_SUBJECT else passages


def _displaced(claim: Claim, particular: Particular, *, is_denied: bool, is_entailed: bool) -> Checked:
    term, (passage, rival, fit) = particular.term, particular.rivals[0]
    # Entailment models overlook figures, but they can tell that "B is paid by A" keeps its parties.
    if is_entailed and not term.is_fact and term.key in {other.key for other in passage.terms} and fit < 0.9:
        return _checked(claim, "supported", passage)
    note = f"The source has {passage.text[rival.start : rival.end]} where this has {claim.text[term.start : term.end]}."
    if not is_denied:
        return _checked(claim, "unverifiable", passage, note, doubt=True)
    critical = not particular.known and term.kind not in ("section", "number") and (term.is_fact or fit >= 0.95)
    return _checked(claim, "contradicted", passage, note, critical=critical)


def _checked(
    claim: Claim,
    status: Literal["supported", "contradicted", "unverifiable"],
    passage: Passage | None,
    note: str = "",
    *,
    critical: bool = False,
    doubt: bool = False,
) -> Checked:
    evidence, source = (passage.text, passage.source) if passage else (None, None)
    finding = Finding(
        side="a", claim=claim.quote, status=status, evidence=evidence, source=source, critical=critical, note=note
    )
    return Checked(claim, finding, passage, doubt)
