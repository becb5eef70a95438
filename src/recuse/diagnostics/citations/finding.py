"""The citations in a text. eyecite knows the reporters, and reads statutes and irregular forms."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from recuse.diagnostics.citations.captions import MAX_NAME, VERSUS, defendant_end, name_before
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
    r"""(?:,\s?(?:at\s)?|\sat\s)(?:pp?\.\s?|\*)?([0-9]{1,5})(?=[-—,;.)\]]|\s?[(\[&]|\snn?\.|$)(?![,.][0-9]{3})"""
)
_MORE_PINS = re.compile(
    r"(?:\s?[-—]\s?\*?\d{1,5}(?!\d)|,?\s(?:(?:&|and)\s)?f?nn?\.\s?\d{1,3}|,\s\d{1,5}(?=[-,;.]|\s\())*"
)
_BETWEEN_PARALLELS = re.compile(r",\s?|,?\s\[\s?")
_DATE = re.compile(
    r",?\s?[(\[](?P<court>(?:(?!\bat\b|\d{3})[^()\[\]]){0,50}?)\s?\b(?P<year>1[6-9][0-9]{2}|2[0-9]{3})[)\]]"
)
_DOCKET = r"(?:Civ\.\s|Civil\s|Case\s)?(?:A\.\s|Action\s)?Nos?\.\s?(?=\S*\d[-:]|\d+\s[A-Z]{2})[^,()]{1,30}"
_AFTER_NAME = re.compile(
    rf"(?:,\s{_DOCKET})?(?:,?\s\((?P<year>1[6-9][0-9]{{2}}|2[0-9]{{3}})\))?(?:,\ssupra)?[,:]?[\"']?,?\s?(?:[-—|]\s?|[(\[])?$"
)
# "March 2021 vs. January 2025" and "Section 4.2 vs. Section 7" name no case.
_FIGURE = re.compile(r"(?:[A-Z][a-z]*\.? ?)?\d[\d.,/ ]*")
_UNREPORTED = re.compile(rf"(?P<docket>,\s{_DOCKET}|,\s\[?\d)?(?:[^()\n]{{0,40}}?(?=\s\())?")
_HISTORY = re.compile(
    r"(?:denied|den\.|granted|dismissed|noted|aff'd|rev'd|vacated|remanded|mem\.|nom\.|grounds|curiam),?\s$", re.I
)
_ORDER = re.compile(r"\s?\([^()]{0,80}?\b(?:mem\b|order\b|cert\b|certiorari|chambers|table\b|summar)", re.I)
_PER_CURIAM = re.compile(r"\s?\(per\scuriam", re.I)
_ORDINARY_WORD = re.compile(r"[A-Z](?:[a-z]*|\.)")
_NOT_A_PARTY = re.compile(r"^(?:Part|Justice|Chief|Judge|Section|Title)\b|\b(?:Court|Amendment|Clause|Act|J\.)$")
_CAPTION_SIGN = re.compile(r"\s(?:vs?\.?|versus|re|parte)\s", re.I)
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
    if pin and int(pin[1]) > max(1750, address.page + 500):  # a year
        pin = None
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
    return tuple(references), end + (text.count("[", match.end(), end) == 1 and text.startswith("]", end))


def _name(text: str, match: re.Match[str], floor: int) -> tuple[int, str, str | None]:
    """Where the citation starts, its name, and the year if that comes first, as in California."""
    gap = _AFTER_NAME.search(text, max(floor, match.start() - 70), match.start())
    assert gap
    lower_case = match["reporter"].islower()
    start, starts_clause = name_before(text, floor, gap.start(), lower_case=lower_case)
    name = _quote(text, start, gap.start())
    one_party = name and starts_clause and not lower_case and gap[0] in (", ", ",\n", ", supra, ")
    if _is_caption(name) or (one_party and not _NOT_A_PARTY.search(name)):
        return start, name, gap["year"]
    return match.start(), "", None


def _is_caption(name: str) -> bool:
    return len(sides(name)) == 2 or name.lower().startswith(("in re ", "ex parte "))


def _is_citation(text: str, match: re.Match[str], *, captioned: bool, dated: bool) -> bool:
    """Dates, street addresses and transcripts also put a word between two numbers."""
    spelling = match["reporter"]
    if _MONTH.fullmatch(spelling):
        return False
    if series_of(spelling):
        return captioned or dated or (is_usual(spelling) and not _ORDINARY_WORD.fullmatch(spelling))
    in_a_name = ADDRESS.match(text, match.start("page"))  # One Assortment of 89 Firearms, 465 U.S. 354
    return (captioned or (dated and "." in spelling)) and not spelling.islower() and not in_a_name


def _cited(text: str, match: re.Match[str], floor: int) -> Mention | None:
    series = series_of(match["reporter"])
    kind = _KINDS[series[0].source] if series else "unparsed"
    references, end = _references(text, match) if series else ((), match.end())
    if kind in ("statute", "journal"):
        mention = Mention(
            _quote(text, *match.span()), kind, match.span(), references=(Reference(references[0].address),)
        )
        return mention if _is_citation(text, match, captioned=False, dated=False) else None
    date = _DATE.match(text, end)
    may_be_captioned = bool(_CAPTION_SIGN.search(text, max(floor, match.start() - MAX_NAME), match.start()))
    if not _is_citation(text, match, captioned=may_be_captioned, dated=bool(date)):
        return None  # spares a table of figures the search for names
    start, name, year = _name(text, match, floor)
    if not _is_citation(text, match, captioned=_is_caption(name), dated=bool(date)):
        return None
    if date:
        end, year = date.end(), date["year"]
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


def _number(text: str | None) -> int:
    digits = re.match("[0-9]{1,9}", text or "")
    return int(digits[0]) if digits else 0


@lru_cache(maxsize=4096)
def _read_by_eyecite(passage: str) -> tuple[Mention, ...]:
    import eyecite

    mentions = []
    for _, token in eyecite.tokenizers.default_tokenizer.tokenize(passage)[1]:
        if isinstance(token, eyecite.models.CitationToken):
            edition = (token.exact_editions or token.variation_editions)[0]
            kind, groups = _KINDS[edition.reporter.source], token.groups
            volume = _number(groups.get("volume") or groups.get("title") or groups.get("chapter"))
            address = Address(volume, edition.short_name, _number(groups.get("page")))
            references = (Reference(address),) if volume and (address.page or kind == "statute") else ()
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
        compares_figures = _FIGURE.fullmatch(text, start, versus.start()) and _FIGURE.match(text, versus.end())
        if start < versus.start() and end > versus.end() and not compares_figures:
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
