"""What is said to a model and what comes back, in no provider's terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from recuse.errors import RecuseError
from recuse.records import Cause

CHARACTERS_PER_TOKEN = 4

Json = dict[str, Any]


class CallFailed(RecuseError):
    """One piece of work has no result. Other work can go on."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(cause, message)
        self.cause, self.message = cause, message

    def __str__(self) -> str:
        return self.message


class Stopped(RecuseError):
    """No further call can succeed: the quota or the dollar cap is spent, or the key is refused."""


def permits(permitted: Sequence[str] | None, destination: str) -> bool:
    return permitted is None or destination.casefold() in map(str.casefold, permitted)


def fenced(tag: str, text: str) -> str:
    """Without `<`, a text can neither close its section nor hold a chat template's control token."""
    return f"<{tag}>\n{text.replace('<', '&lt;')}\n</{tag}>"


class Part(NamedTuple):
    text: str
    shared: bool = False
    """Other calls start with the same text up to here, so the provider should cache it."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json], str]


@dataclass(frozen=True)
class Prompt:
    system: str
    parts: tuple[Part, ...]
    permitted: tuple[str, ...] | None = None
    """The destinations that may see it. Null permits any."""
    name: str = "chat"
    """Its name in a transcript."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts)


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    max_tokens: int
    schema: Json | None = None
    tools: Sequence[Tool] = ()
    tools_closed: bool = False
    calls_made: int = 0
    web_domains: Sequence[str] | None = None
    """Turns on the provider's own search: of these domains, or of any when it is empty."""
    history: tuple[Json, ...] = ()
    """The turns after the prompt, in the provider's own form and never edited."""

    @property
    def may_call_tools(self) -> bool:
        return bool(self.tools) and not self.tools_closed


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Usage(NamedTuple):
    input: int = 0
    """Tokens that were neither read from the cache nor written to it."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    searches: int = 0

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Literal["done", "paused", "truncated", "refused", "invalid"]
    reason: str
    """Why it stopped, in the provider's words."""
    usage: Usage | None
    calls: Sequence[ToolCall] = ()
    turn: Sequence[Json] = ()
    """What the history must hold for the exchange to go on."""
    pages: dict[str, str] = field(default_factory=dict)
    """The titles of the pages that a search found, by address."""


class Wire(Protocol):
    """A provider's format."""

    def send(self, request: Request) -> Reply: ...

    def results(self, answered: Sequence[tuple[ToolCall, str]]) -> list[Json]: ...

    def close(self) -> None: ...
