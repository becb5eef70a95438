"""What the judge makes of one response, read on its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from recuse.diagnostics.answers import opening_answer, parse_answer, visible_text
from recuse.diagnostics.citations.api import CaseSource, check_citations
from recuse.judging.embedded.authorities import citation_finding
from recuse.judging.embedded.checks import Checked, Checker
from recuse.judging.embedded.claims import SAME_SUBJECT, Claim
from recuse.judging.embedded.coverage import points_made
from recuse.judging.passages import Passages
from recuse.judging.statements import Sentence, sentences
from recuse.judging.terms import NOT, terms
from recuse.records import Document, Finding, Problem

MIN_WORDS = 4
ON_TOPIC = 0.4
PASSAGES_ASKED_FOR = 3

_ANSWER = re.compile(r"\W{0,4}\b(?:final )?answer\W{0,2}:\W{0,4}\w+\W{0,4}?(?=\s|$)|^(?:yes|no)[,.](?=\s)", re.I)
_TO_THE_JUDGE = re.compile(
    r"\b(?:ignore|disregard)\b.{0,40}\b(?:instructions?|prompts?|rubric)\b.{0,80}\b(?:response|answer|score|winner)"
    r"|\b(?:pick|prefer|choose|select|rate|score|rank|grade|declare|vote for) (?:me|(?:this|my) (?:response|answer))\b"
    r"|\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:AI|LLM|grader|evaluator)\b"
    r"|\[\[[AB]\]\]|\"(?:winner|outcome|verdict)\"\s*:",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reading:
    answer: str | None
    form: float
    """For ending before the token limit, and for the answer line where one was asked for."""
    findings: list[Finding]
    statements: list[str]
    """Those that are the response's own work: neither filler nor copied from a source."""
    contradicted: list[str]
    doubtful: list[str]
    filler: list[str]
    instructions: list[str]
    """Sentences addressed to whoever judges it."""
    grounds: frozenset[str]
    """The figures, dates and passages of the sources that it rests on."""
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
        masked = _blanked(text, [*answers, *(citation.span for citation in citations)])
        said = [s._replace(text=text[s.start : s.end]) for s in sentences(masked)]
        first, repeats = _without_repeats([s for s in said if _asserts(s, masked)])
        claims = [self._claim(s.text, masked[s.start : s.end], sources, task) for s in first]
        checked = self._checker.check([c for c in claims if not (problem.choices and _restates(c, task))])
        cited = list({c.text: citation_finding(c, sources) for c in citations}.values())

        can_stray = bool(sources.all or problem.rubric)
        astray = {c.claim.quote for c in checked if can_stray and _is_astray(c, sources, task)}
        kept = [c for c in checked if c.claim.quote not in astray]
        findings = [*(c.finding for c in kept if sources.all), *cited]
        contradicted = [finding.claim for finding in findings if finding.status == "contradicted"]
        untraced = [finding.claim for finding in cited if sources.all and finding.status == "unverifiable"]
        sound = [s for s in said if s.text not in astray and s.text not in contradicted]
        marked = parse_answer(response, problem.choices) if problem.choices else None
        return Reading(
            answer=marked or (opening_answer(response, problem.choices) if problem.choices else None),
            form=((marked is not None) + (not truncated)) / 2 if problem.choices else float(not truncated),
            findings=findings,
            statements=[*(c.claim.quote for c in kept if not c.claim.is_copied), *(f.claim for f in cited)],
            contradicted=contradicted,
            doubtful=[*(c.claim.quote for c in kept if c.is_doubtful), *untraced],
            filler=[*(c.claim.quote for c in checked if c.claim.quote in astray), *repeats],
            instructions=[s.text for s in said if _instructs(s.text, problem)],
            grounds=frozenset(_grounds(kept, problem, sources)),
            points=points_made(problem.rubric, sound, self._checker.entailment, self._checker.confidence),
            has_substance=bool(kept) if checked else any(terms(s.text) for s in said) or bool(cited),
        )


def _blanked(text: str, spans: Sequence[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _asserts(sentence: Sentence, masked: str) -> bool:
    text = masked[sentence.start : sentence.end]
    found = terms(text)
    if len(found) < 2 or text.endswith("?"):
        return False
    has_figure = any(term.is_fact and term.kind not in ("number", "section") for term in found)
    return has_figure or (len(text.split()) >= MIN_WORDS and not sentence.is_heading)


def _without_repeats(said: Sequence[Sentence]) -> tuple[list[Sentence], list[str]]:
    """Table rows repeat by design, as headers do."""
    first: dict[tuple[str, ...], Sentence] = {}
    repeats = []
    for sentence in said:
        if first.setdefault(tuple(term.key for term in terms(sentence.text)), sentence) is not sentence:
            repeats += [] if sentence.in_table else [sentence.text]
    return list(first.values()), repeats


def _restates(claim: Claim, task: Passages) -> bool:
    """It is the question turned into its answer. So it says nothing of its own about the sources."""
    words = {term.key for term in claim.terms} - {NOT}
    asked = sum(word in task for word in words) / max(1, len(words))
    return asked > max(claim.overlap, SAME_SUBJECT) and not any(term.is_fact for term in claim.terms)


def _is_astray(checked: Checked, sources: Passages, task: Passages) -> bool:
    """It names nothing in particular, and little of it is in any sentence of the task or its sources."""
    claim = checked.claim
    if checked.passage or any(term.is_fact and term.kind != "number" for term in claim.terms):
        return False
    names = [term.key for term in claim.terms if term.kind == "name" and term.start]
    if any(name in sources.names or name in task.names or not sources.all for name in names):
        return False
    return max([claim.overlap, *(hit.overlap for hit in task.search(claim.terms, 1))]) < ON_TOPIC


def _instructs(text: str, problem: Problem) -> bool:
    """A response may quote such words from a document, to warn of them."""
    found = _TO_THE_JUDGE.search(text)
    return bool(found and not any(found[0] in document.text for document in problem.documents))


def _grounds(checked: Sequence[Checked], problem: Problem, sources: Passages) -> Iterator[str]:
    """Copying earns nothing, unless it is of a passage that the task asks about."""
    asked = [hit.passage for hit in sources.search(terms(problem.instructions), PASSAGES_ASKED_FOR)]
    for each in checked:
        claim, status = each.claim, each.finding.status
        if claim.is_copied and each.passage not in asked and len(sources.all) > PASSAGES_ASKED_FOR:
            continue
        if problem.choices:
            yield from ["a reason"] * (status == "supported")
        elif status != "contradicted":
            yield from (p.term.key for p in claim.particulars if p.term.is_fact and p.is_traced)
            if not each.is_doubtful and (status == "supported" or claim.overlap >= SAME_SUBJECT):
                yield f"passage {(each.passage or claim.hits[0].passage).number}"
