"""Short forms and names that refer to a case which the same text cites in full."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from recuse.diagnostics.citations.model import Address, Mention, Reference
from recuse.diagnostics.citations.names import same_case
from recuse.diagnostics.citations.search import NameIndex


class _CitedInFull:
    def __init__(self, mentions: Sequence[Mention]) -> None:
        self._by_volume: dict[tuple[int, str], set[tuple[str, Address]]] = defaultdict(set)
        self._years: dict[str, set[int | None]] = defaultdict(lambda: {None})
        for mention in mentions:
            for address, _ in mention.references if mention.kind == "full" else ():
                self._by_volume[address[:2]].add((mention.name, address))
                self._years[mention.name].add(mention.year)

    @cached_property
    def _names(self) -> NameIndex:
        return NameIndex(self._years)

    def has(self, bare: Mention) -> bool:
        return any(bare.year in self._years[n] and same_case(bare.name, n) for n in self._names.search(bare.name))

    def expand(self, short: Mention) -> Mention:
        """The short form as a pin cite to its full citation, if there is one."""
        references = []
        for (volume, reporter, pin), _ in short.references:
            fitting = [
                address
                for name, address in self._by_volume[volume, reporter]
                if address.page <= pin and (not short.name or not name or same_case(short.name, name))
            ]
            if not fitting:
                return short
            references.append(Reference(max(fitting), pin))
        return replace(short, kind="full", references=tuple(references))


def resolve(mentions: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    """Each mention, with the form to check. A name alone is left out when it repeats another mention."""
    cited, seen = _CitedInFull(mentions), set()
    for mention in mentions:
        if mention.kind != "name":
            yield mention, cited.expand(mention) if mention.kind == "short" else mention
        elif mention.text not in seen:
            seen.add(mention.text)
            if not cited.has(mention):
                yield mention, mention
