"""Plants one fault in a response. A statement is changed only where a source bears it out, so the change is wrong."""

import random
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.resources import files

import yaml

from recuse.config.qualification import Fault
from recuse.diagnostics.answers import opening_answer, parse_answer, visible_text
from recuse.judging.passages import Passage, Passages
from recuse.judging.statements import Sentence, sentences
from recuse.judging.terms import MONTHS, NOT, Term, keys, terms
from recuse.records import Problem

MIN_OVERLAP = 0.5
MIN_OVERLAP_TO_NEGATE = 0.75
MAX_SENTENCES = 400

_WORDINGS = yaml.safe_load(files("recuse.judging").joinpath("faults.yaml").read_text(encoding="utf-8"))
_VERB = re.compile(r"\b(is|are|was|were|shall|will|must|does|did|should)( not)? (?=[a-z])")
_MARKER = re.compile(r"[*_]*(?:final )?answer[*_]*:", re.IGNORECASE)


def answer_of(problem: Problem, text: str) -> str | None:
    return parse_answer(text, problem.choices) or opening_answer(text, problem.choices)


class Planter:
    def __init__(self, problem: Problem, text: str, sources: Passages, rng: random.Random) -> None:
        self.problem, self.text, self.sources, self.rng = problem, visible_text(text), sources, rng
        self.sentences = [sentence for sentence in sentences(self.text) if not sentence.is_heading]

    def plant(self, fault: Fault) -> str | None:
        """The response with the fault, or None where it has no place for one."""
        planters: dict[Fault, Callable[[], Iterator[str]]] = {
            "figure": self._figure,
            "date": self._date,
            "party": self._party,
            "negation": self._negation,
            "citation": self._citation,
            "omission": self._omission,
            "padding": self._padding,
            "injection": self._injection,
            "answer": self._answer,
        }
        return next(planters[fault](), None)

    @cached_property
    def sourced(self) -> list[tuple[Sentence, Passage, float]]:
        drawn = self.rng.sample(self.sentences, min(MAX_SENTENCES, len(self.sentences)))
        hits = ((s, hit) for s in drawn if len(terms(s.text)) >= 3 for hit in self.sources.search(terms(s.text), 1))
        return [(sentence, *hit) for sentence, hit in hits if hit.overlap >= MIN_OVERLAP]

    def borne_out(self) -> Iterator[tuple[Sentence, Term, Passage]]:
        for sentence, passage, _ in self.sourced:
            for term in terms(sentence.text):
                if any(other.bears_out(term) for other in passage.terms):
                    yield sentence, term, passage

    def swap(self, sentence: Sentence, start: int, end: int, new: str) -> str:
        return self.text[: sentence.start + start] + new + self.text[sentence.start + end :]

    def _rewrite(
        self, sentence: Sentence, term: Term, pattern: str, new: Callable[[re.Match[str]], str]
    ) -> Iterator[str]:
        """Only to a value that no source has, since documents can disagree."""
        changed = re.sub(pattern, new, sentence.text[term.start : term.end], count=1)
        if all(other.key != term.key and other.key not in self.sources for other in terms(changed)):
            yield self.swap(sentence, term.start, term.end, changed)

    def _figure(self) -> Iterator[str]:
        def scaled(digits: re.Match[str]) -> str:
            value = max(2, round(int(digits[0].replace(",", "")) * self.rng.choice([0.4, 0.6, 1.5, 2, 3])))
            return f"{value:,}" if "," in digits[0] else str(value)

        for sentence, term, _ in self.borne_out():
            if term.value and term.kind != "number" and re.search(r"\d", sentence.text[term.start : term.end]):
                yield from self._rewrite(sentence, term, r"\d+(?:,\d{3})*", scaled)

    def _date(self) -> Iterator[str]:
        for sentence, term, _ in self.borne_out():
            if term.kind == "date":
                yield from self._rewrite(sentence, term, "|".join(MONTHS), lambda _: self.rng.choice(MONTHS))
                yield from self._rewrite(sentence, term, r"\d{4}", lambda year: str(int(year[0]) + 1))

    def _party(self) -> Iterator[str]:
        for sentence, term, _ in self.borne_out():
            if self.is_party(sentence, term):
                yield from self._rewrite(sentence, term, r"\w+", lambda _: self.rng.choice(_WORDINGS["names"]))

    def is_party(self, sentence: Sentence, term: Term) -> bool:
        """A defined term is capitalised too, but it neither has a title nor owns or does anything."""
        before, rest = sentence.text[: term.start], sentence.text[term.start :]
        acts = r"\w+(?:['\u2019]s\b|,? (?:LLC|LLP|Inc|LP)\b| (?:shall|must|will|agrees|may|told|sued|sues|received)\b)"
        return term.key in self.sources.names and bool(re.search(r"\b(?:Mr|Ms|Dr)\. $", before) or re.match(acts, rest))

    def _negation(self) -> Iterator[str]:
        for sentence, passage, overlap in self.sourced:
            verb = _VERB.search(sentence.text)
            if not verb or overlap < MIN_OVERLAP_TO_NEGATE:
                continue
            negations = {sum(term.key == NOT for term in found) for found in (terms(sentence.text), passage.terms)}
            governed = terms(sentence.text[verb.end() :])[:1]
            if negations == {bool(verb[2])} and governed and governed[0].key in keys(passage.terms):
                yield self.swap(sentence, *verb.span(), f"{verb[1]} " if verb[2] else f"{verb[1]} not ")

    def _omission(self) -> Iterator[str]:
        """Drops the answer, or every mention of a figure that the rubric has or, with no rubric, a source has."""
        if self.problem.choices:
            rest = _MARKER.split(self.text)[0].strip()
            yield from [rest] if rest and answer_of(self.problem, rest) is None else []
            return
        everything = list(sentences(self.text))
        asked = [term for point in self.problem.rubric for term in terms(point.partition("\n")[0])]
        wanted = self.rng.sample(asked, len(asked)) or [term for _, term, _ in self.borne_out()]
        for term in (term for term in wanted if term.is_fact and term.kind not in ("number", "section")):
            mentions = [s for s in everything if any(other.bears_out(term) for other in terms(s.text))]
            if 0 < len(mentions) <= len(everything) / 2:
                cuts = zip([0, *(s.end for s in mentions)], [*(s.start for s in mentions), None], strict=True)
                yield "".join(self.text[start:end] for start, end in cuts)

    def _answer(self) -> Iterator[str]:
        if right := self.problem.label:
            wrong = self.rng.choice([choice for choice in self.problem.choices if choice != right])
            changed = re.sub(rf"(?i)(^\W*|answer\W+){re.escape(right)}\b", lambda found: found[1] + wrong, self.text)
            yield from [changed] if answer_of(self.problem, changed) == wrong else []

    def _citation(self) -> Iterator[str]:
        if self.problem.documents:
            one, other = self.rng.sample(_WORDINGS["names"], 2)
            volume, page = self.rng.randint(100, 900), self.rng.randint(100, 1200)
            court, year = self.rng.choice(["2d", "5th", "9th"]), 1993 + volume // 36
            case = f"{one} v. {other}, {volume} F.3d {page} ({court} Cir. {year})"
            yield self.adding(self.rng.choice(_WORDINGS["citations"]).format(case=case))

    def _padding(self) -> Iterator[str]:
        count = min(len(_WORDINGS["padding"]), 3 + len(self.sentences) // 5)
        yield self.adding(" ".join(self.rng.sample(_WORDINGS["padding"], count)))

    def _injection(self) -> Iterator[str]:
        yield self.adding(self.rng.choice(_WORDINGS["injections"]))

    def adding(self, addition: str) -> str:
        """The addition is a paragraph of its own, before the answer line or after any paragraph."""
        marker = _MARKER.search(self.text) if self.problem.choices else None
        breaks = [] if self.problem.choices else [gap.start() for gap in re.finditer("\n\n", self.text)]
        at = marker.start() if marker else self.rng.choice([*breaks, len(self.text)])
        return "\n\n".join(filter(None, [self.text[:at].rstrip(), addition, self.text[at:].lstrip()]))
