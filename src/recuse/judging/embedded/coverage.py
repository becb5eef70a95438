"""Which of an expert's points a response makes."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from recuse.judging.encoders import Entailment
from recuse.judging.statements import Sentence, plain
from recuse.judging.terms import NOT, Term, keys, polarity_differs, terms

MADE = 0.75
"""The share of a point's terms that three neighbouring sentences must hold."""
WORTH_INFERRING = 0.3
MAX_INFERRED_SENTENCES = 40

_LABEL = re.compile(r"\b[A-Za-z]+[_-]\d{3}\b|^[^:\n]{0,20}\d:")
_ABOUT_THE_WORK = keys(
    terms(
        """identifies identified identification notes correct correctly states flags includes included recommends
        classifies mentions explains addresses discusses describes provides cites cited references specifies extracts
        extracted lists quantifies analyzes recognizes memo report response output summary issue pass fail"""
    )
)


# Experts and responses have many words for these two ideas.
_SYNONYMS = {
    key: words.split()[0]
    for words in (
        "missing omits omitted omission absent absence lacks",
        "wrong incorrect error erroneous deviation deviates discrepancy inconsistent inconsistency conflict mismatch",
    )
    for key in keys(terms(words))
}


def _ideas(text: str) -> set[str]:
    return {_SYNONYMS.get(key, key) for key in keys(terms(text))}


def headline(point: str) -> str:
    """A point's first line. Any others tell a grader how to apply it."""
    return point.partition("\n")[0]


def _point_terms(point: str) -> list[Term]:
    found = (term for term in terms(_LABEL.sub("", headline(point))) if term.key not in _ABOUT_THE_WORK)
    return [term._replace(key=_SYNONYMS.get(term.key, term.key)) for term in found]


def points_made(
    rubric: Sequence[str], said: Sequence[Sentence], entailment: Entailment, confidence: float
) -> list[str | None]:
    """For each point, the sentence that makes it. The weights come from the rubric, so no response can move them."""
    wanted = [_point_terms(point) for point in rubric]
    uses = Counter(key for point in wanted for key in {term.key for term in point})
    own = [_ideas(sentence.text) for sentence in said]
    windows = _windows(said, own)
    made: list[str | None] = [None] * len(rubric)
    unsure = {}
    for number, point in enumerate(wanted):
        weights = {t.key: (2 if t.is_fact else 1) / math.sqrt(uses[t.key]) for t in point if t.key != NOT}
        needed = {t.key for t in point if (t.is_fact and t.kind != "section") or t.key in _SYNONYMS.values()}
        places = [i for i, window in enumerate(windows) if needed <= window and not own[i].isdisjoint(weights)]
        if not places:
            continue
        at = max(places, key=lambda i: (_share(weights, windows[i]), _share(weights, own[i])))
        is_reversed = _share(weights, own[at]) >= MADE and polarity_differs(point, terms(said[at].text))
        if _share(weights, windows[at]) >= MADE and not is_reversed:
            made[number] = said[at].text
        elif is_reversed or (len(said) <= MAX_INFERRED_SENTENCES and _share(weights, own[at]) >= WORTH_INFERRING):
            unsure[number] = said[at].text, is_reversed
    inferences = entailment.infer([(plain(text), headline(rubric[number])) for number, (text, _) in unsure.items()])
    for (number, (text, is_reversed)), inference in zip(unsure.items(), inferences, strict=True):
        if inference.contradiction < confidence if is_reversed else inference.entailment >= confidence:
            made[number] = text
    return made


def _windows(said: Sequence[Sentence], own: Sequence[set[str]]) -> list[set[str]]:
    """Each sentence with its heading and neighbours. One that is repeated stands alone, or shuffling could score."""
    uses = Counter(sentence.text for sentence in said)
    lent = [ideas if uses[sentence.text] == 1 else set() for sentence, ideas in zip(said, own, strict=True)]
    return [
        _ideas(sentence.label).union(*lent[max(0, at - 1) : at + 2]) if lent[at] else own[at]
        for at, sentence in enumerate(said)
    ]


def _share(weights: dict[str, float], present: set[str]) -> float:
    return sum(weight for key, weight in weights.items() if key in present) / sum(weights.values())
