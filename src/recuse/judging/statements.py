"""Cuts responses into statements to check, and documents into passages to check them against."""

import re
from collections.abc import Iterator

from recuse.diagnostics.answers import visible_text

MIN_STATEMENT_WORDS = 4
PASSAGE_WORDS = 80

_ABBREVIATIONS = ("v", "vs", "Inc", "Co", "Corp", "Ltd", "Mr", "Ms", "Dr", "Sec", "Art", r"[A-Z0-9]")
_SENTENCE_END = re.compile(
    "".join(rf"(?<!\b{short}\.)" for short in _ABBREVIATIONS) + r"(?<=[.!?])\s+(?=[\"(A-Z0-9])|\s*\n\s*"
)
_ANSWER = re.compile(r"\W{0,4}\b(?:final )?answer\W{0,2}:\W{0,4}\w+\W{0,4}$|^(?:yes|no),\s*", re.IGNORECASE)
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


def _sentences(text: str) -> Iterator[list[str]]:
    for sentence in _SENTENCE_END.split(text):
        words = sentence.split()
        yield from (words[start : start + PASSAGE_WORDS] for start in range(0, len(words), PASSAGE_WORDS))


def statements(response: str) -> list[str]:
    """Each distinct assertion. The answer itself, and a question, assert nothing about the sources."""
    found = (_ANSWER.sub("", " ".join(words)) for words in _sentences(visible_text(response)))
    return [s for s in dict.fromkeys(found) if len(s.split()) >= MIN_STATEMENT_WORDS and not s.endswith("?")]


def passages(text: str) -> list[str]:
    """Sentences, word for word, with a heading joined to what follows it.

    Small entailment models miss a fact that stands among other sentences.
    """
    runs: list[list[str]] = []
    for words in _sentences(text):
        if runs and len(runs[-1]) < MIN_STATEMENT_WORDS:
            runs[-1] += words
        else:
            runs.append(words)
    return [" ".join(run) for run in runs]


def figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in _FIGURE.findall(text)}


def shared_share(statement: str, passage: str) -> float:
    """The share of a statement's longer words that the passage has, compared by their first letters."""
    ours, theirs = ({word[:5] for word in re.findall(r"\w{4,}", text.casefold())} for text in (statement, passage))
    return len(ours & theirs) / len(ours) if ours else 0.0
