"""Where a case's name begins and ends in running text."""

import re

from recuse.diagnostics.citations.words import COMPANY, MEANINGS, letters

MAX_NAME = 300
VERSUS = re.compile(r"\s(?:vs?\.?|versus)\s")

_VERSUS = {"v.", "v", "vs.", "vs", "versus"}
_CAPITAL_VERSUS = {"V.", "VS.", "Vs."}
_LINKS = {
    "of", "the", "and", "for", "&", "ex", "rel.", "et", "al.", "ux.", "vir", "etc.", "de", "del", "la", "du", "van",
    "von", "der", "y", "on", "at", "to", "in", "by", "re", "parte", "d/b/a", "a/k/a", "dba", "aka", "behalf", "a",
    "an", ".",
}  # fmt: skip
_SIGNALS = {"see", "cf", "eg", "accord", "compare", "contra", "citing", "quoting", "also", "generally", "in", "with"}
_PROSE = (_SIGNALS - {"in"}) | {
    "according", "after", "although", "answer", "as", "because", "before", "both", "but", "cite", "consider",
    "following", "from", "given", "here", "however", "id", "ibid", "if", "is", "it", "like", "moreover", "per", "since",
    "supra", "that", "then", "therefore", "these", "this", "thus", "under", "unlike", "was", "we", "when", "where",
    "whereas", "while", "yes", "yet",
}  # fmt: skip
_BEFORE_IN = {"court", "appellees", "appellants", "respondents", "petitioners", "statement", "arg", "reargument"}
_TOKEN = re.compile(r"\S+")
_NAME_WORD = re.compile(r"(?:[a-z]{1,3}['&-]?)?[A-ZÀ-Þ\d][\w.'&/!+-]*,?|\([A-Z][\w.]*\),?")
_OPENERS = "([\"'"


def _is_abbreviation(token: str) -> bool:
    word = letters(token.rpartition("-")[2])
    known = word in MEANINGS or word.removesuffix("s") in MEANINGS
    return known or len(word) < 3 or "." in token[:-1] or not re.search("[aeiouy]", word[1:])


def _fits(token: str) -> bool:
    return token.rstrip(",") in _LINKS or bool(_NAME_WORD.fullmatch(token))


def _is_prose(token: str, following: str) -> bool:
    word = letters(token)
    if following in _VERSUS or letters(following) in COMPANY:  # See v. City of Seattle; Texas Monthly, Inc.
        return False
    opener = token == "In" and following.lower().rstrip(":") != "re"
    opener |= following == "in" and word in _BEFORE_IN
    return word in _PROSE or opener or bool(re.fullmatch(r"[A-Z][a-z]{4,}ly,|\d{4},", token))


def _ends_sentence(token: str, following: str) -> bool:
    joined = following in _VERSUS or following in _LINKS or (following.rstrip(",").endswith(".") and len(token) < 9)
    return token.endswith(".") and not joined and not _is_abbreviation(token)


def name_before(text: str, floor: int, end: int, *, lower_case: bool = False) -> tuple[int, bool]:
    """Where the name that ends at `end` starts, and whether a clause starts there too, as a citation's does."""
    tokens = list(_TOKEN.finditer(text, max(floor, end - MAX_NAME), end))
    words = [token[0] for token in tokens]
    if lower_case:
        words = [word if word in _LINKS | _VERSUS else word.title() for word in words]
    versus = [i for i, word in enumerate(words) if word in _VERSUS] or [
        i for i, word in enumerate(words) if word in _CAPITAL_VERSUS
    ]
    first = len(words)
    while first and _continues(words, first - 1, versus[-1] if versus else -1):
        first -= 1
        if words[first][0] in _OPENERS and not words[first].rstrip(",").endswith(")"):
            break
    if first and first - 1 in versus[:-1]:  # the words run back into the previous case's defendant
        breaks = (i for i in range(first + 1, versus[-1]) if _is_break(text, tokens[i - 1], tokens[i]))
        first = next(breaks, versus[-1] - 1)
    while first < len(words) and _is_filler(words, first):
        first += 1
    if first == len(words):
        return end, False
    previous = words[first - 1] if first else "."
    opened = words[first][0] in _OPENERS
    return tokens[first].start() + opened, opened or previous[-1] in '.,;:")' or letters(previous) in _SIGNALS


def _continues(words: list[str], index: int, versus: int) -> bool:
    token, following = words[index], "".join(words[index + 1 : index + 2])
    if index == versus:
        return True
    if not (_fits(token) or _fits(token.lstrip(_OPENERS))):
        return False
    if 0 <= versus < index:  # a defendant's name runs up to the citation, unless a new sentence begins
        before = words[index - 1]
        signalled = letters(token) in _SIGNALS and token[0].isupper() and before.endswith(".") and index - 1 != versus
        opens = _ends_sentence(before, token) and index - 1 != versus and _is_prose(token, following)
        return not (signalled or opens or (following and _ends_sentence(token, following)))
    following = "v." if index + 1 == versus else following
    return not _is_prose(token, following) and not (following and _ends_sentence(token, following))


def _is_break(text: str, left: re.Match[str], right: re.Match[str]) -> bool:
    return left[0] == "and" or (left[0][-1] in ",." and letters(right[0]) not in COMPANY) or text[left.end()] == "\n"


def _is_filler(words: list[str], index: int) -> bool:
    word, following = words[index], "".join(words[index + 1 : index + 2])
    if (word.lower(), following.lower()) in (("in", "re"), ("ex", "parte")):
        return False
    number = not re.search("[A-Za-z]", word) and (word[-1] in ".," or not following)
    return word.rstrip(",") in _LINKS or word in _VERSUS or number


def defendant_end(text: str, start: int, ceiling: int) -> int:
    """Where a defendant's name ends when no citation follows to mark the place."""
    end, previous = start, ""
    for token in _TOKEN.finditer(text, start, min(ceiling, start + MAX_NAME)):
        word = re.split(r"""[;:?)\]"—]""", token[0])[0].rstrip("!'")
        if previous:
            new_line = text[token.start() - 1] == "\n" and previous not in _LINKS
            after_comma = previous.endswith(",") and letters(word) not in COMPANY
            stopped = previous.endswith(".") and (not _is_abbreviation(previous) or letters(previous) in COMPANY)
            new_clause = word in ("The", "and", "in", "on", "to", "by") or (
                word in ("the", "a", "an") and previous not in _LINKS
            )
            if new_line or after_comma or stopped or new_clause or _is_prose(word, ""):
                break
        if not _fits(word):
            break
        if word.rstrip(",") not in _LINKS:
            bare = word.rstrip(",")
            end = token.start() + len(bare if _is_abbreviation(bare) else bare.rstrip(".").removesuffix("'s"))
        if word != token[0]:
            break
        previous = word
    return end
