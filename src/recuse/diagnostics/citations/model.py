"""What a text cites, what a source knows, and the result of comparing them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Status = Literal["verified", "wrong_name", "not_found", "not_covered", "unchecked"]
Kind = Literal["full", "short", "name", "statute", "journal", "unparsed"]


class Address(NamedTuple):
    volume: int
    reporter: str
    page: int

    def __str__(self) -> str:
        return f"{self.volume} {self.reporter} {self.page}"


class Case(NamedTuple):
    name: str
    address: Address
    year: int | None
    last_page: int | None = None

    def __str__(self) -> str:
        return f"{self.name}, {self.address}" + (f" ({self.year})" if self.year else "")


class Reference(NamedTuple):
    address: Address
    """In a short form, its page is the pin cite."""
    pin: int | None = None


@dataclass(frozen=True)
class Mention:
    """One citation as the text gives it. Parallel citations are one mention with several references."""

    text: str
    kind: Kind
    span: tuple[int, int]
    name: str = ""
    references: tuple[Reference, ...] = ()
    year: int | None = None
    court: str = ""
    """The court or docket number, where the text gives one."""
    order: bool = False
    """Marked as an order or as later history. Tables omit these, and several share a page."""
    per_curiam: bool = False

    @property
    def start(self) -> int:
        return self.span[0]

    @property
    def end(self) -> int:
        return self.span[1]


class Listing(NamedTuple):
    """What a source knows of one address."""

    cases: tuple[Case, ...] = ()
    """Those that begin on the page."""
    within: Case | None = None
    """The case that the page falls inside. That is a presumption unless the case has a last page."""
    covered: bool = False
    """Whether the source should list an opinion that began on the page."""
    last_page: int | None = None
    """No pin cite to these cases can be later."""
    failure: str = ""
    """Why the source could not be asked."""


class CaseSource(Protocol):
    """Safe to call from threads."""

    def look_up(self, addresses: Collection[Address]) -> Mapping[Address, Listing]: ...

    def neighbours(self, address: Address) -> Sequence[Case]:
        """Cases whose address differs in only one of volume, reporter and page."""

    def named(self, name: str) -> Sequence[Case]:
        """Cases that may have this name, or one like it."""


@dataclass(frozen=True)
class CheckedCitation:
    text: str
    status: Status
    nearest: str | None
    """The real case that was probably meant, where the citation is not verified."""
    plausible: bool
    """Whether it passes the structural check, which uses no source. A name with no reporter does not."""
    kind: Kind
    span: tuple[int, int]
    """Where it is in the text that was checked."""
    normalized: tuple[str, ...]
    """Volume, reporter and page of each parallel citation."""
    found: str | None
    """The real case that was verified, or that is at the cited page under another name or year."""
    reason: str
    flaw: str | None
    """What makes the citation impossible, whatever the source."""

    @property
    def flagged(self) -> bool:
        return self.status in ("wrong_name", "not_found") or (self.flaw is not None and self.status != "verified")
