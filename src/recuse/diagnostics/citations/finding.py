"""The citations in a text. eyecite knows the reporters, and reads statutes and irregular forms."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from recuse.diagnostics.citations.captions import VERSUS, defendant_end, name_before
from recuse.diagnostics.citations.cleaning import Cleaned
from recuse.diagnostics.citations.model import Address, Kind, Mention, Reference
from recuse.diagnostics.citations.names import sides
from recuse.diagnostics.citations.reporters import are_parallel, is_usual, is_yearly, series_of

_KINDS: dict[str, Kind] = {"reporters": "full", "laws": "statute", "journals": "journal"}
_SIGN = re.compile(r"[0-9§]|\bv(?:s|ersus)?\b")

ADDRESS = re.compile(
    r"""(?P<volume>[0-9](?<![\w$§/][0-9])(?<![0-9][.,][0-9])[0-9]{0,3})\s?
        (?P<reporter>(?:[A-Z]|[a-z]\.)[A-Za-z.'&]{0,20}+
            (?:\s?(?:[A-Z&][A-Za-z.'&]{0,20}+|[2-9](?:d|nd|rd|th)\.?(?![a-z]))){0,6})
        (?:\s?\((?:\d{1,2}\s)?[A-Z][A-Za-z]{1,6}\.?\))?        # 5 U.S. (1 Cranch) 137
        ,?\s?(?P<at>at\s(?:pp?\.\s?)?)?(?P<page>[0-9]{1,9})(?!\w)""",
    re.VERBOSE,
)
_PIN = re.compile(
    r"""(?:,\s?(?:at\s)?|\sat\s)(?:pp?\.\s?)?([0-9]{1,5})(?=[-—,;.)\]]|\s?[(\[&]|\snn?\.|$)(?![,.][0-9]{3})"""
)
_MORE_PINS = re.compile(r"(?:\s?[-—]\s?\d{1,5}(?!\d)|,?\s(?:(?:&|and)\s)?f?nn?\.\s?\d{1,3}|,\s\d{1,5}(?=[-,;.]|\s\())*")
_BETWEEN_PARALLELS = re.compile(r",\s?|,?\s\[")
_DATE = re.compile(r"\]?,?\s?[(\[](?P<court>[^()\[\]]{0,50}?)\s?\b(?P<year>1[6-9][0-9]{2}|2[0-9]{3})[)\]]")
_DOCKET = r"(?:Civ\.\s|Civil\s|Case\s)?(?:A\.\s|Action\s)?Nos?\.\s?(?=\S*\d[-:]|\d+\s[A-Z]{2})[^,()]{1,30}"
_AFTER_NAME = re.compile(
    rf"(?:,\s{_DOCKET})?(?:,?\s\((?P<year>1[6-9][0-9]{{2}}|2[0-9]{{3}})\))?(?:,\ssupra)?[,:]?\s?[(\[]?$"
)
_UNREPORTED = re.compile(rf"(?P<docket>,\s{_DOCKET}|,\s\[?\d)?(?:[^()\n]{{0,40}}?(?=\s\())?")
_HISTORY = re.compile(
    r"(?:denied|granted|dismissed|noted|aff'd|rev'd|vacated|remanded|mem\.|nom\.|grounds|curiam),?\s$", re.I
)
_ORDER = re.compile(r"\s?\([^()]{0,80}?\b(?:mem\b|order\b|cert\b|certiorari|chambers|table\b|summar)", re.I)
_PER_CURIAM = re.compile(r"\s?\(per\scuriam", re.I)
_MONTH = re.compile(r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?")
_IRREGULAR = re.compile(
    r"[§¶]|\d{4}-[A-Z][A-Za-z]{1,6}-\d|\d{4}\s[A-Z]{2}\sApp\s\(|Pub\.\s?L\.|\s(?:U\.S\.C\.|Code),?\s[Ss]ec"
)


def _quote(text: str, start: int, end: int) -> str:
    return text[start:end].replace("\n", " ")


def _reference(text: str, match: re.Match[str]) -> tuple[Reference, int]:
    """The reference, and where its pin cites end."""
    address = Address(int(match["volume"]), series_of(match["reporter"])[0].name, int(match["page"]))
    pin = None if match["at"] else _PIN.match(text, match.end())
    end = pin.end() if pin else match.end()
    more = _MORE_PINS.match(text, end)
    return Reference(address, int(pin[1]) if pin and not is_yearly(address) else None), more.end() if more else end


def _references(text: str, match: re.Match[str]) -> tuple[tuple[Reference, ...], int]:
    reference, end = _reference(text, match)
    references = [reference]
    while (gap := _BETWEEN_PARALLELS.match(text, end)) and (other := ADDRESS.match(text, gap.end())):
        series = series_of(other["reporter"])
        if not series or series[0].source != "reporters" or bool(other["at"]) != bool(match["at"]):
            break
        if not all(are_parallel(known.address.reporter, series[0].name) for known in references):
            break
        reference, end = _reference(text, other)
        references.append(reference)
    return tuple(references), end


def _cited(text: str, match: re.Match[str], floor: int) -> Mention | None:
    series = series_of(match["reporter"])
    kind = _KINDS[series[0].source] if series else "unparsed"
    references, end = _references(text, match) if series else ((), match.end())
    if kind in ("statute", "journal"):
        plain = is_usual(match["reporter"]) and not _MONTH.fullmatch(match["reporter"])
        start, bare = match.start(), (Reference(references[0].address),)
        return Mention(_quote(text, start, match.end()), kind, (start, match.end()), references=bare) if plain else None
    gap = _AFTER_NAME.search(text, max(floor, match.start() - 70), match.start())
    assert gap
    start, starts_clause = name_before(text, floor, gap.start())
    name = _quote(text, start, gap.start())
    captioned = len(sides(name)) == 2 or name.lower().startswith(("in re ", "ex parte "))
    date = _DATE.match(text, end)
    if not (captioned or date or is_usual(match["reporter"])) or _MONTH.fullmatch(match["reporter"]):
        return None
    if not series and not (captioned or "." in match["reporter"]):
        return None
    if not (name and (captioned or (starts_clause and text[gap.start() : gap.start() + 1] == ","))):
        start, name = match.start(), ""
    end = date.end() if date else end
    year = date["year"] if date else gap["year"] if name else None
    return Mention(
        _quote(text, start, end),
        "short" if series and match["at"] else kind,
        (start, end),
        name,
        references,
        int(year) if year else None,
        date["court"] if date else "",
        order=bool(_HISTORY.search(text, max(0, start - 12), start) or _ORDER.match(text, end)),
        per_curiam=bool(_PER_CURIAM.match(text, end)),
    )


def _with_reporters(text: str) -> Iterator[Mention]:
    floor = position = 0
    while match := ADDRESS.search(text, position):
        if mention := _cited(text, match, floor):
            yield mention
            floor = position = mention.end
        else:
            position = match.start("page")


@lru_cache(maxsize=4096)
def _read_by_eyecite(passage: str) -> tuple[Mention, ...]:
    from eyecite.models import CitationToken
    from eyecite.tokenizers import default_tokenizer

    mentions = []
    for _, token in default_tokenizer.tokenize(passage)[1]:
        if isinstance(token, CitationToken):
            edition = (token.exact_editions or token.variation_editions)[0]
            numbers = [token.groups.get(key) or "" for key in ("volume", "title", "chapter", "page")]
            volume, page = (re.match("[0-9]{0,9}", n)[0] for n in ("".join(numbers[:3]), numbers[3]))  # type: ignore[index]
            kind = _KINDS[edition.reporter.source]
            known = volume and (page or kind == "statute")
            references = (Reference(Address(int(volume), edition.short_name, int(page or 0))),) if known else ()
            mentions.append(Mention(str(token), kind, (token.start, token.end), references=references))
    return tuple(mentions)


def _irregular(text: str, floor: int, ceiling: int) -> Iterator[Mention]:
    while sign := _IRREGULAR.search(text, floor, ceiling):
        start = max(floor, sign.start() - 50)
        passage = _quote(text, start, min(ceiling, sign.end() + 25))
        floor = sign.end()
        for mention in _read_by_eyecite(passage):
            if start + mention.start < sign.end() and sign.start() < start + mention.end:
                yield replace(mention, span=(start + mention.start, start + mention.end))
                floor = start + mention.end


def _names_alone(text: str, floor: int, ceiling: int) -> Iterator[Mention]:
    for versus in VERSUS.finditer(text, floor, ceiling):
        end = defendant_end(text, versus.end(), ceiling)
        start, _ = name_before(text, floor, end)
        if start < versus.start() and end > versus.end():
            name = _quote(text, start, end)
            rest = _UNREPORTED.match(text, end, ceiling)
            assert rest
            date = _DATE.match(text, rest.end() if rest["docket"] else end, ceiling)
            floor = end = date.end() if date else end
            year, court = int(date["year"]) if date else None, rest["docket"] or (date["court"] if date else "")
            yield Mention(_quote(text, start, end), "name", (start, end), name, year=year, court=court)


def find_citations(text: str) -> list[Mention]:
    """In the order of the text, each with its span there."""
    if not _SIGN.search(text):
        return []
    cleaned = Cleaned(text)
    text = cleaned.text
    mentions = list(_with_reporters(text))
    for finder in (_irregular, _names_alone):
        gaps = zip([0, *(m.end for m in mentions)], [*(m.start for m in mentions), len(text)], strict=True)
        mentions = sorted([*mentions, *(m for gap in gaps for m in finder(text, *gap))], key=lambda m: m.start)
    return [replace(mention, span=cleaned.original_span(*mention.span)) for mention in mentions]
