"""The words of a party's name, and the ways that lawyers shorten them (Bluebook tables T6 and T10)."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from reporters_db import CASE_NAME_ABBREVIATIONS, STATE_ABBREVIATIONS

CONNECTORS = {"of", "the", "and", "for", "in", "on", "at", "to", "by", "a", "an"}
COMPANY = {"co", "cos", "company", "companies", "corp", "corporation", "inc", "incorporated", "ltd", "limited", "llc",
           "llp", "lp", "plc", "na", "sa", "pc", "gmbh"}  # fmt: skip
SOVEREIGN = {"state", "people", "commonwealth"}
# Words that a citation may add or leave out.
OPTIONAL = CONNECTORS | COMPANY | SOVEREIGN | {
    "et", "al", "ux", "vir", "etc", "ex", "rel", "re", "parte", "matter", "jr", "sr", "ii", "iii", "iv", "no", "city",
    "town", "village", "county", "cnty", "cty", "petitioner", "petitioners", "appellant", "appellants", "respondent",
    "respondents", "appellee", "appellees", "plaintiff", "defendant",
}  # fmt: skip

_WORD = re.compile(r"(?:[A-Za-z]\.){2,}(?:[A-Za-z]\b)?|[A-Za-z\d]+(?:'[A-Za-z]+)*\.?|&")


def letters(text: str) -> str:
    return re.sub(r"[^a-z\d]", "", text.lower())


# Entries of the two tables that reporters-db lacks.
_MORE_ABBREVIATIONS = {
    "aff": "affair", "amalg": "amalgamated", "assur": "assurance", "balt": "baltimore", "bos": "boston",
    "chi": "chicago", "civ": "civil", "dall": "dallas", "ent": "entertainment", "hum": "human", "lib": "library",
    "mia": "miami", "petrol": "petroleum", "phila": "philadelphia", "r": "railroad", "reg": "regulation",
    "rel": "relation", "rr": "railway", "ry": "railroad", "stat": "statistic", "usa": "unitedstates",
}  # fmt: skip


def _meanings() -> dict[str, set[str]]:
    meanings = {short: {word} for short, word in _MORE_ABBREVIATIONS.items()}
    states = {short: [state] for short, state in STATE_ABBREVIATIONS.items()}
    for short, words in [*CASE_NAME_ABBREVIATIONS.items(), *states.items()]:
        meanings.setdefault(letters(short), set()).update(map(letters, words))
    return meanings


MEANINGS = _meanings()
GOVERNMENTS = {*map(letters, STATE_ABBREVIATIONS.values()), "unitedstates", "unitedstatesamerica", "us", "puertorico"}
INSTITUTIONAL = {letters(word) for words in CASE_NAME_ABBREVIATIONS.values() for word in words} | {"united", "union"}


class Word(NamedTuple):
    text: str
    shortened: bool
    """Written with a full stop or an apostrophe."""
    capitals: bool

    @property
    def optional(self) -> bool:
        return self.text in OPTIONAL


def split_words(text: str) -> list[Word]:
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [
        Word(letters(word) or "and", word[-1] == "." or "'" in word[1:].removesuffix("'s")[1:], word.isupper())
        for word in _WORD.findall(text)
    ]


def _in_order(part: str, whole: str) -> bool:
    rest = iter(whole)
    return all(letter in rest for letter in part)


def _shortens(short: Word, full: str) -> bool:
    stem = short.text.removesuffix("s") if len(short.text) > 2 else short.text
    if any(full in (meaning, meaning + "s") for key in (short.text, stem) for meaning in MEANINGS.get(key, ())):
        return True
    if not short.shortened or short.optional or short.text.isdigit():
        return False
    contracted = not re.search("[aeiou]", short.text[1:]) or (len(short.text) > 3 and short.text[-1] == full[-1])
    return full.startswith(stem) or (contracted and _in_order(short.text, full))


def _same_word(cited: Word, real: Word) -> bool:
    a, b = cited.text, real.text
    if a[0] != b[0]:
        return False
    # A middle initial in the real name must not vouch for every word that begins with it.
    return a in (b, b + "s") or b == a + "s" or _shortens(cited, b) or (len(b) > 1 and _shortens(real, a))


def _spelled_out(word: Word, words: Sequence[Word]) -> int:
    """How many of the first words make up `word`, run together (Air Lines) or as initials (NLRB), or 0."""
    joined = initials = main_initials = ""
    for count, other in enumerate(words[:10], 1):
        joined += other.text
        initials += other.text[0]
        main_initials += "" if other.text in CONNECTORS else other.text[0]
        if count > 1 and (word.text == joined or joined in MEANINGS.get(word.text, ())):
            return count
        if count > 1 and word.capitals and len(word.text) > 1 and word.text in (initials, main_initials):
            return count
    # A union's initials skip most of its name.
    long = word.capitals and len(word.text) > 2 and len(main_initials) > 5
    return len(initials) if long and _in_order(word.text, main_initials) else 0


def align(cited: Sequence[Word], real: Sequence[Word]) -> list[set[int]]:
    """For each cited word, the positions of the real words that it can stand for."""
    places: list[set[int]] = [set() for _ in cited]
    for i, word in enumerate(cited):
        for j, other in enumerate(real):
            if word.text[0] != other.text[0]:
                continue
            if _same_word(word, other):
                places[i].add(j)
            places[i].update(range(j, j + _spelled_out(word, real[j:])))
            for k in range(i, i + _spelled_out(other, cited[i:])):
                places[k].add(j)
    return places
