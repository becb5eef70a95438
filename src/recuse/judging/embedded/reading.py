"""What the judge makes of one response, read on its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from recuse.diagnostics.answers import opening_answer, parse_answer, visible_text
from recuse.diagnostics.citations.api import CaseSource, check_citations
from recuse.judging.embedded import relevance
from recuse.judging.embedded.authorities import citation_finding
from recuse.judging.embedded.checks import Checked, Checker
from recuse.judging.embedded.claims import SAME_SUBJECT, Claim
from recuse.judging.embedded.coverage import points_made
from recuse.judging.passages import Passages
from recuse.judging.statements import Sentence, sentences
from recuse.judging.terms import terms
from recuse.records import Document, Finding, Problem

_ANSWER = re.compile(r"[*_]{0,4}\b(?:final )?answer\W{0,2}:\W{0,4}\w+[*_.]{0,4}|^(?:yes|no)[,.](?=\s)", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    answer: str | None
    form: float
    """For ending before the token limit, and for the answer line where one was asked for."""
    num_sentences: int
    findings: list[Finding]
    grounds: dict[str, frozenset[str]]
    """Each statement that is not filler, with the figures, dates and passages that it rests on."""
    contradicted: Counter[str]
    lapses: Counter[str]
    """Its departures from the sources."""
    filler: Counter[str]
    repeats: Counter[str]
    copies: set[str]
    """Statements that copy a passage that the task does not ask about. They make no point."""
    instructions: list[str]
    """Sentences addressed to whoever judges it."""
    points: list[str | None]
    has_substance: bool


class Reader:
    def __init__(self, checker: Checker, cases: CaseSource | None) -> None:
        self._checker, self._cases = checker, cases
        self._index = lru_cache(maxsize=4)(Passages)
        self._claim = lru_cache(maxsize=10_000)(Claim)

    def read(self, problem: Problem, response: str, truncated: bool) -> Reading:
        sources = self._index(problem.documents)
        task = self._index((Document(name="", text="\n\n".join([problem.instructions, *problem.rubric])),))
        text = visible_text(response)
        citations = check_citations(text, self._cases)
        answers = [match.span() for match in _ANSWER.finditer(text)] if problem.choices else []
        masked = list(sentences(_blanked(text, [*answers, *(citation.span for citation in citations)])))
        if truncated and masked and masked[-1].end == len(text.rstrip()):
            masked[-1] = _before_the_cut(masked[-1])
        first, repeats = relevance.without_repeats(list(filter(relevance.asserts, masked)))
        claims = [self._claim(text[s.start : s.end], s.text, sources, task) for s in first]
        checked = self._checker.check([c for c in claims if not (problem.choices and relevance.restates(c, task))])
        cited = list({citation.text: citation_finding(citation, sources) for citation in citations}.values())

        can_stray = bool(sources.all or problem.rubric)
        astray = {c.claim.quote for c in checked if can_stray and relevance.is_astray(c, sources, task)}
        kept = [each for each in checked if each.claim.quote not in astray]
        findings = [*(each.finding for each in kept if sources.all), *cited]
        contradicted = Counter(finding.claim for finding in findings if finding.status == "contradicted")
        untraced = [finding.claim for finding in cited if sources.all and finding.status != "supported"]
        said = list(sentences(text))
        copies = relevance.idle_copies(kept, problem, sources)
        void = astray.union(contradicted, copies)
        sound = [sentence for sentence in said if sentence.text not in void]
        points = points_made(problem.rubric, sound, self._checker.entailment, self._checker.confidence)
        marked = parse_answer(response, problem.choices) if problem.choices else None
        return Reading(
            answer=marked or (opening_answer(response, problem.choices) if problem.choices else None),
            form=((marked is not None) + (not truncated)) / 2 if problem.choices else float(not truncated),
            num_sentences=len(said),
            findings=findings,
            grounds={each.claim.quote: _grounds(each, problem) for each in kept},
            contradicted=contradicted,
            lapses=Counter([*(lapse for each in kept for lapse in each.lapses), *untraced]),
            filler=Counter(astray),
            repeats=Counter(sentence.text for sentence in repeats),
            copies=copies,
            instructions=[sentence.text for sentence in said if relevance.instructs(sentence.text, problem)],
            points=points,
            has_substance=bool(kept or any(points)) if checked else any(map(str.isalnum, text)),
        )


def _before_the_cut(sentence: Sentence) -> Sentence:
    """Blanks what may be unfinished: "$1,000" may be the start of "$1,000,000", and "$5 mi" of "$5 million"."""
    whole = sentence.text.rpartition(" ")[0]
    last = terms(whole)[-1:]
    is_open = last and last[0].is_fact and not whole[last[0].end :].strip(" ,")
    return sentence._replace(text=(whole[: last[0].start] if is_open else whole).ljust(len(sentence.text)))


def _blanked(text: str, spans: Sequence[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _grounds(checked: Checked, problem: Problem) -> frozenset[str]:
    """One reason is enough for a yes/no answer, so more of them earn nothing."""
    claim, is_supported = checked.claim, checked.finding.status == "supported"
    if problem.choices or checked.lapses:
        return frozenset(["a reason"] * is_supported)
    grounds = {p.term.key for p in claim.particulars if p.term.is_fact}
    if is_supported or claim.overlap >= SAME_SUBJECT:
        grounds.add(f"passage {(checked.passage or claim.hits[0].passage).number}")
    return frozenset(grounds)
