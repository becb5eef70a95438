"""The words, names, figures and dates of a sentence, keyed so that two spellings of one thing are equal."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

NOT = "-"
MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
)  # fmt: skip

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"  # noqa: E501
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split(), 1)} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_SCALES = {"thousand": 1e3, "k": 1e3, "million": 1e6, "mm": 1e6, "m": 1e6, "billion": 1e9, "bn": 1e9, "b": 1e9}
_UNITS = {"%": "percent", "per cent": "percent", "dollar": "money", "usd": "money", "basis point": "bp", "\u00d7": "x"}
_UNITLESS = {"number", "word", "name"}
_PERIODS = {"hour", "day", "week", "month", "year"}
_CONVERSIONS: dict[str, list[tuple[float, str]]] = {
    "year": [(12, "month")],
    "month": [(1 / 12, "year")],
    "week": [(7, "day")],
    "percent": [(100, "bp")],
    "bp": [(0.01, "percent")],
    "number": [(100, "percent")],  # a spreadsheet's unformatted share
}
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being both but by can could did do does each for from had has have
    he her here hereby herein hereof him his how however i if in into is it its itself me must my of on or our per
    shall she should so some such than that the their them then there thereof these they this those thus to under upon
    us was we were what when where whether which while who whom whose will with would yes you your dr mr ms mrs
    """.split()  # noqa: SIM905
)
_NEGATIONS = frozenset(("not", "no", "never", "neither", "nor", "cannot", "without", "none", "nothing"))
_REACH = 5
ROLES = frozenset(
    """tenant landlord lessor lessee buyer seller purchaser vendor supplier customer licensor licensee employer employee
    borrower lender guarantor plaintiff defendant petitioner respondent appellant appellee insurer contractor
    distributor franchisor franchisee discloser recipient trustee settlor
    """.split()  # noqa: SIM905
)

_MONTH = rf"(?:{'|'.join(MONTHS)}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
_NUMBER_WORD = "|".join(sorted(_VALUES, key=len, reverse=True))
_TOKEN = re.compile(
    rf"""(?P<date>{_MONTH}\s+\d{{1,2}}(?:st|nd|rd|th)?\b(?:,?\s+\d{{4}}\b)?|{_MONTH},?\s+\d{{4}}\b
            |\d{{1,2}}(?:st|nd|rd|th)?\s+(?:day\s+)?(?:of\s+)?{_MONTH},?\s+\d{{4}}\b
            |\d{{4}}-\d\d-\d\d\b|\d{{1,2}}/\d{{1,2}}/\d{{4}}\b)
        |(?:(?i:sections?|articles?|paragraphs?|clause|exhibit|schedule|rule|item|issue|page|part)\s+|[§¶]+\s*)
            (?P<section>\d+(?:\.\d+)*[A-Za-z]?)(?:\(\w{{1,4}}\))*
        |(?P<currency>[$€£]\s?|USD\s?)?(?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,5}}(?:\.\d+)?|\d{{1,18}}(?:\.\d+)?)
            (?P<scale>\s(?i:thousand|million|billion)\b|(?:[KkMB]|MM|bn)\b)?(?:st|nd|rd|th|(?=x|bp))?+(?![^\W_xb])
        |(?P<spelled>(?i:{_NUMBER_WORD})\b(?i:[\s-](?:{_NUMBER_WORD}|hundred|thousand|million)\b){{0,8}})
        |(?P<denial>(?i:not\s+the\s+case|not\s+true|untrue|false|incorrect)\s+that\b)
        |(?P<word>\w+(?:['\u2019]\w+)?)""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r"(?:\s?\([\d,]+\)|\))?[\s-]?(?:business |calendar |consecutive )?"
    r"(%|\u00d7|(?:percent|per cent|dollar|usd|basis point|bp|x|hour|day|week|month|year)(?=s?\b))",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|at(?:e|es|ed|ing)|ments?|ing|ie[sd]|ed|es|ly|(?<!s)s|e|y)$")


class Term(NamedTuple):
    key: str
    kind: str
    """`word`, `name`, `date`, `section`, or for a figure its unit, which is `number` when it has none."""
    start: int
    end: int
    aliases: tuple[tuple[str, str], ...] = ()
    """The keys and kinds of what this bears out, being less exact or in another unit."""

    @property
    def is_fact(self) -> bool:
        return self.kind not in ("word", "name")

    @property
    def value(self) -> float | None:
        return float(self.key[1:]) if self.is_fact and self.kind not in ("date", "section") else None

    def bears_out(self, claimed: "Term") -> bool:
        forms = ((self.key, self.kind), *self.aliases)
        return any(key == claimed.key and len({kind, claimed.kind} - _UNITLESS) < 2 for key, kind in forms)

    def is_like(self, other: "Term") -> bool:
        """Whether one could stand in the other's place."""
        return self.kind == other.kind or {self.kind, other.kind} <= _PERIODS


@lru_cache(maxsize=20_000)
def terms(text: str) -> tuple[Term, ...]:
    found = []
    for match in _TOKEN.finditer(text):
        if word := match["word"]:
            if keyed := _word(word):
                found.append(Term(*keyed, *match.span()))
        elif match["denial"]:
            found.append(Term(NOT, "word", *match.span()))
        elif match["date"]:
            key, *others = _date_keys(match["date"])
            found.append(
                Term(key, "date", *match.span(), tuple((k, "date" if k[0] == "@" else "number") for k in others))
            )
        elif match["section"]:
            found.append(
                Term(
                    f"#{match['section']}",
                    "section",
                    *match.span(),
                    ((f"#{match['section'].split('.')[0]}", "section"),),
                )
            )
        elif figure := _figure(match):
            found.append(figure)
    return tuple(found)


def keys(found: Sequence[Term]) -> set[str]:
    return {*(term.key for term in found), *(key for term in found for key, _ in term.aliases)} - {NOT}


def polarity_differs(one: Sequence[Term], other: Sequence[Term], *, loosely: bool = False) -> bool:
    """Whether either negates a phrase that the other has, and does not negate. `loosely` takes one word as a phrase."""

    def phrases(found: Sequence[Term]) -> Iterator[tuple[tuple[str, str], int]]:
        """Each two neighbouring words, and how far the second is from the last negation."""
        previous, distance = "^", len(found) + _REACH
        for term in found:
            distance = 0 if term.key == NOT else distance + 1
            if distance:
                yield ("" if loosely else previous, term.key), distance
                previous = term.key

    def is_lost(negating: Sequence[Term], plain: Sequence[Term]) -> bool:
        denied = {phrase for phrase, distance in phrases(negating) if distance <= (1 if loosely else 2)}
        nearest = dict(sorted(phrases(plain), key=lambda found: -found[1]))
        return any(nearest.get(phrase, 0) > _REACH for phrase in denied)

    return any(term.key == NOT for term in (*one, *other)) and (is_lost(one, other) or is_lost(other, one))


@lru_cache(maxsize=100_000)
def _word(word: str) -> tuple[str, str] | None:
    lower = word.casefold().replace("\u2019", "'")
    if lower in _NEGATIONS or lower.endswith("n't"):
        return NOT, "word"
    lower = lower.partition("'")[0].strip("_")
    if lower in _STOP_WORDS or len(lower) < 2:
        return None
    return _SUFFIX.sub("", lower), "name" if word[0].isupper() or lower in ROLES else "word"


def _date_keys(text: str) -> list[str]:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    year = next((number for number in numbers if number > 99), None)
    parts = [number for number in numbers if number <= 99]
    month = next((n for n, name in enumerate(MONTHS, 1) if name[:3] in text), None) or parts.pop(0)
    day = parts[0] if parts else None
    # 3/4/2025 does not say which number is the month.
    other_order = [f"@{year}-{day}-{month}", f"@{year}-{day}-None"] if "/" in text else []
    return [f"@{year}-{month}-{day}", f"@{year}-{month}-None", f"@None-{month}-{day}", f"#{year}", *other_order]


def _figure(match: re.Match[str]) -> Term | None:
    unit = _UNIT.match(match.string, match.end())
    kind = "money" if match["currency"] else _UNITS.get(unit[1].lower(), unit[1].lower()) if unit else "number"
    if match["digits"]:
        value = float(match["digits"].replace(",", "")) * _SCALES.get((match["scale"] or "").strip().lower(), 1)
    elif (value := _spelled(match["spelled"])) == 1 and kind == "number":
        return None
    others = [(value * factor, unit) for factor, unit in _CONVERSIONS.get(kind, []) if kind != "number" or value < 1]
    if value >= 100_000 or value % 1:
        others += [(float(f"{value:.{digits}g}"), kind) for digits in (2, 3, 4)]
    return Term(f"#{value:.12g}", kind, *match.span(), tuple((f"#{n:.12g}", unit) for n, unit in others if n != value))


def _spelled(text: str) -> float:
    total = group = 0.0
    for word in re.split(r"[\s-]", text.lower()):
        if word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group = group * 100 if word == "hundred" else group + _VALUES.get(word, 0)
    return total + group
