"""Cuts a text into sentences and table rows, each word for word and with its place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARACTERS = 700
WRAPPED_LINE = range(45, 101)

_ABBREVIATIONS = (
    "v", "vs", "Inc", "Co", "Corp", "Ltd", "Mr", "Ms", "Mrs", "Dr", "Sec", "Art", "Cir", "Ct", "Ed", "Supp", "Jr", "St",
    "Ex", "approx", "e\\.g", "i\\.e", "[A-Z]", "Jan", "Feb", "Aug", "Sept", "Oct", "Nov", "Dec",
)  # fmt: skip
_SENTENCE_END = re.compile(
    r"[.!?]"
    + "".join(rf"(?<!\b{short}\.)" for short in _ABBREVIATIONS)
    + r"(?!(?<=No\.) \d)[\"\u201d)*]{0,3}(?=\s+[\"\u201c(\[*A-Z0-9|])"
)
_LINE = re.compile(r"[^\n]+")
_MARKER = re.compile(r"\s*(?:[-*+>\u2022]|#+|\(?\d{1,3}[.)]|\([a-z]{1,3}\))\s+|\s*")
_PIECE = re.compile(rf"(?=\S).{{1,{MAX_CHARACTERS}}}(?<=\S)(?!\S)|\S{{1,{MAX_CHARACTERS}}}", re.DOTALL)
_HEADING = re.compile(r"#+ |\*\*[^*]{1,120}\*\*:?$")
_MARKUP = re.compile(r"[*`\\]|</?u>|<br>")


class Sentence(NamedTuple):
    text: str
    start: int
    label: str
    """The first cell of its table row, or its heading."""
    is_heading: bool
    in_table: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def plain(text: str) -> str:
    return " ".join(_MARKUP.sub(" ", text).split()).strip("| ")


def sentences(text: str) -> Iterator[Sentence]:
    heading = ""
    for start, end in _paragraphs(text):
        line = text[start:end].strip()
        is_heading, in_table = bool(_HEADING.match(line)), " | " in line
        if is_heading:
            heading = plain(line).lstrip("# ")[:200]
        cells = (cell for cell in line[:300].split("|") if re.search(r"[^\W\d]", cell))
        label = plain(next(cells, "")) if in_table else heading
        marker = _MARKER.match(text, start, end)
        start = marker.end() if marker else start
        for stop in [*(found.end() for found in _SENTENCE_END.finditer(text, start, end)), end]:
            for piece in _PIECE.finditer(text, start, stop):
                yield Sentence(piece[0], piece.start(), label, is_heading, in_table)
            start = stop


def _paragraphs(text: str) -> list[tuple[int, int]]:
    """Each line, with those that continue it in text that is wrapped at a fixed width."""
    spans: list[tuple[int, int]] = []
    is_open = False
    for line in _LINE.finditer(text):
        marker = _MARKER.match(line[0])
        is_item = " | " in line[0] or bool(marker and marker[0].strip()) or not line[0].strip()
        if is_open and not is_item and line.start() == spans[-1][1] + 1:
            spans[-1] = spans[-1][0], line.end()
        else:
            spans.append(line.span())
        is_open = len(line[0]) in WRAPPED_LINE and " | " not in line[0] and line[0][0] != "#" and ":" not in line[0]
    return spans
