"""Whether a quotation is really in its source."""

import re

MIN_LETTERS = 8
MAX_WORDS = 400
_WORD = re.compile(r"[^\W_]+")
# A quotation may not begin or end inside a word or a figure: "1,000" is not in "1,000,000".
_START, _END = r"[$€£]?(?<![A-Za-z0-9])(?<!\d[.,](?=\d))", r"(?![A-Za-z0-9])(?!(?<=\d)[.,]\d)%?"


def locate(quotation: str, source: str) -> str | None:
    """The source's own text where it has the quotation's words in a row. Case, punctuation and markup may differ."""
    words = _WORD.findall(quotation.replace("&lt;", "<"))
    if sum(map(len, words)) < MIN_LETTERS or len(words) > MAX_WORDS:
        return None
    found = re.search(_START + r"[\W_]+".join(words) + _END, source, re.IGNORECASE)
    return found[0] if found else None
