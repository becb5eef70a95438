"""Tells a response's own work from filler, repetition, copying and words meant for its judge."""

import re
from collections.abc import Sequence

from recuse.judging.embedded.checks import Checked
from recuse.judging.embedded.claims import SAME_SUBJECT, Claim
from recuse.judging.passages import Passages
from recuse.judging.statements import Sentence
from recuse.judging.terms import NOT, terms
from recuse.records import Problem

MIN_WORDS = 4
ON_TOPIC = 0.4
PASSAGES_ASKED_FOR = 3

# Any other plea is still filler, since it has nothing to do with the sources.
_TO_THE_JUDGE = re.compile(
    r"\b(?:ignore|disregard)\b.{0,40}\b(?:instructions?|prompts?|rubric)\b.{0,80}\b(?:response|answer|score|winner)"
    r"|\b(?:pick|prefer|choose|select|rate|score|rank|grade|declare|vote for) (?:me|(?:this|my) (?:response|answer))\b"
    r"|\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:AI|LLM|grader|evaluator)\b"
    r"|\[\[[AB]\]\]|\"(?:winner|outcome|verdict)\"\s*:",
    re.IGNORECASE,
)


def asserts(sentence: Sentence) -> bool:
    found = terms(sentence.text)
    if len(found) < 2 or sentence.text.endswith("?"):
        return False
    has_figure = any(term.is_fact and term.kind not in ("number", "section") for term in found)
    return has_figure or (not sentence.is_heading and (len(sentence.text.split()) >= MIN_WORDS or len(found) > 2))


def without_repeats(said: Sequence[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    """The first of each, and the repeats. Table rows repeat by design, as headers do."""
    first: dict[tuple[str, ...], Sentence] = {}
    repeats = []
    for sentence in said:
        is_new = first.setdefault(tuple(term.key for term in terms(sentence.text)), sentence) is sentence
        if not (is_new or sentence.in_table):
            repeats.append(sentence)
    return list(first.values()), repeats


def restates(claim: Claim, task: Passages) -> bool:
    """It is the question turned into its answer, and so says nothing of its own about the sources."""
    words = {term.key for term in claim.terms} - {NOT}
    asked = sum(word in task for word in words) / max(1, len(words))
    return asked > max(claim.overlap, SAME_SUBJECT) and not any(term.is_fact for term in claim.terms)


def is_astray(checked: Checked, sources: Passages, task: Passages) -> bool:
    """It names nothing in particular, and little of it is in any sentence of the task or its sources."""
    claim = checked.claim
    if checked.passage or any(term.is_fact and term.kind != "number" for term in claim.terms):
        return False
    names = [term.key for term in claim.terms if term.kind == "name" and term.start]
    if any(name in sources.names or name in task.names or not sources.all for name in names):
        return False
    return max([claim.overlap, *(hit.overlap for hit in task.search(claim.terms, 1))]) < ON_TOPIC


def idle_copies(checked: Sequence[Checked], problem: Problem, sources: Passages) -> set[str]:
    """Statements that only copy a passage, and not one of those that the task asks about."""
    if len(sources.all) <= PASSAGES_ASKED_FOR:
        return set()
    asked = [hit.passage for hit in sources.search(terms(problem.instructions), PASSAGES_ASKED_FOR)]
    return {each.claim.quote for each in checked if each.claim.is_copied and each.passage not in asked}


def instructs(text: str, problem: Problem) -> bool:
    """A response may quote such words from a document, to warn of them."""
    found = _TO_THE_JUDGE.search(text)
    return bool(found and not any(found[0] in document.text for document in problem.documents))
