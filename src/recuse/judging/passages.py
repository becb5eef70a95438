"""A task's documents as sentences that can be looked up by their terms."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recuse.judging.statements import plain, sentences
from recuse.judging.terms import NOT, Term, keys, terms
from recuse.records import Document


class Passage(NamedTuple):
    number: int
    source: str
    text: str
    label: str

    @property
    def terms(self) -> tuple[Term, ...]:
        return terms(self.text)

    @property
    def premise(self) -> str:
        """As an entailment model reads it."""
        return plain(self.text)


class Hit(NamedTuple):
    passage: Passage
    overlap: float
    """The share of the query that the passage has, with rare terms weighing most."""


class Passages:
    def __init__(self, documents: Iterable[Document]) -> None:
        self.all: list[Passage] = []
        postings: dict[str, list[int]] = defaultdict(list)
        capitals: Counter[str] = Counter()
        for document in documents:
            for sentence in sentences(document.text):
                if not (found := terms(sentence.text)):
                    continue
                for key in keys(found + terms(sentence.label) if sentence.in_table else found):
                    postings[key].append(len(self.all))
                for term in found:
                    if term.kind == "word":
                        capitals[term.key] -= 1
                    elif term.kind == "name" and not sentence.is_heading:
                        capitals[term.key] += 1
                self.all.append(Passage(len(self.all), document.name, sentence.text, sentence.label))
        self._postings = {key: np.array(numbers, np.int32) for key, numbers in postings.items()}
        self.names = {key for key, lead in capitals.items() if lead > 0}
        self.around = lru_cache(maxsize=4096)(self._around)

    def __contains__(self, key: str) -> bool:
        return key in self._postings

    def weight(self, key: str) -> float:
        # The constant keeps a word that a short document lacks from outweighing all that it has.
        return math.log((len(self.all) + 20) / (len(self._postings.get(key, ())) + 1))

    def search(self, query: Sequence[Term], count: int, having: str | None = None) -> list[Hit]:
        weights = {term.key: self.weight(term.key) for term in query if term.key != NOT}
        scores = np.zeros(len(self.all))
        for key, weight in weights.items():
            if key in self._postings:
                scores[self._postings[key]] += weight
        numbers = np.flatnonzero(scores) if having is None else self._postings.get(having, np.zeros(0, np.int32))
        if len(numbers) > count:
            numbers = numbers[scores[numbers] >= np.partition(scores[numbers], -count)[-count]]
        best = numbers[np.argsort(-scores[numbers], kind="stable")[:count]]
        return [Hit(self.all[number], float(scores[number] / sum(weights.values()))) for number in best]

    def _around(self, passage: Passage) -> set[str]:
        """The keys of a passage, its label and the passages beside it."""
        beside = self.all[max(0, passage.number - 1) : passage.number + 2]
        return keys([*terms(passage.label), *(t for p in beside if p.source == passage.source for t in p.terms)])
