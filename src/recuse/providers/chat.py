"""An exchange with a model: its tool calls are run, and a reply that is cut off or malformed is never a result."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel

from recuse.config.providers import Endpoint
from recuse.providers.budget import Budget
from recuse.providers.line import Line
from recuse.providers.messages import CallFailed, Json, Part, Prompt, Reply, Request, Tool, ToolCall, fenced
from recuse.providers.shapes import parse, schema_of
from recuse.records import Step

M = TypeVar("M", bound=BaseModel)
MAX_BAD_REPLIES = 4
"""Each is paid for, so they get fewer tries than errors do."""
MAX_GROWN_TOKENS = 64_000
MAX_PAUSES = 3
MAX_RESULT_CHARACTERS = 12_000
SEARCHING_PROVIDERS = ("anthropic", "vertex", "openai", "azure")


class Chat:
    """Safe to call from threads. Each call to the model or to a tool is appended to `steps`."""

    def __init__(self, endpoint: Endpoint, budget: Budget | None = None) -> None:
        self.endpoint = endpoint
        self.line = Line(endpoint, budget or Budget())

    def ask(
        self,
        prompt: Prompt,
        shape: type[M],
        *,
        check: Callable[[M], object] = lambda reply: None,
        enums: Mapping[str, Sequence[str]] | None = None,
        tools: Sequence[Tool] = (),
        max_calls: int = 0,
        steps: list[Step] | None = None,
    ) -> M:
        """`check` raises ValueError, saying what is wrong, for a reply that has the shape but cannot be used."""
        request = Request(prompt, self.endpoint.max_tokens, schema_of(shape, enums), tools if max_calls else ())
        for _ in range(MAX_BAD_REPLIES):
            request, reply = self._converse(request, max_calls, [] if steps is None else steps)
            if reply.stop == "truncated":
                failure = CallFailed("truncated", f"the reply was cut off at {request.max_tokens:,} tokens")
                if request.max_tokens >= MAX_GROWN_TOKENS or reply.reason == "model_context_window_exceeded":
                    break
                # A model that was writing its answer is done with tools. Some servers apply the schema only then.
                closed = request.tools_closed or bool(reply.text.strip() and not reply.calls)
                request = replace(
                    request, max_tokens=min(2 * request.max_tokens, MAX_GROWN_TOKENS), tools_closed=closed
                )
            elif reply.stop == "refused":
                raise CallFailed("refused", f"{self.endpoint.model} declined ({reply.reason})")
            elif reply.stop != "done" or reply.calls or not reply.text.strip():
                failure = CallFailed("invalid", f"the reply holds no result ({reply.reason})")
            else:
                try:
                    check(result := parse(reply.text, shape))
                    return result
                except ValueError as error:
                    failure = CallFailed("invalid", f"the reply cannot be used: {error}")
                    again = f"That reply cannot be used: {error}. Give it again, as one JSON object and nothing else."
                    history = (*request.history, *reply.turn, {"role": "user", "content": again})
                    request = replace(request, history=history, tools_closed=True)
        raise failure

    def say(
        self, prompt: Prompt, *, tools: Sequence[Tool] = (), max_calls: int = 0, steps: list[Step] | None = None
    ) -> Reply:
        """Free text. A reply that was cut off or refused is returned as such."""
        request = Request(prompt, self.endpoint.max_tokens, tools=tools)
        for _ in range(MAX_BAD_REPLIES):
            request, reply = self._converse(request, max_calls, [] if steps is None else steps)
            if reply.stop in ("truncated", "refused") or (reply.stop == "done" and not reply.calls):
                return reply
        raise CallFailed("invalid", f"the reply holds no result ({reply.reason})")

    def search(
        self, query: str, domains: Sequence[str], permitted: tuple[str, ...] | None, steps: list[Step]
    ) -> dict[str, str]:
        """The titles of pages by address, from the provider's own search, which sees the query and nothing else."""
        system = "Search the web once for the query, then reply with the word: done."
        prompt = Prompt(system, (Part(fenced("query", query)),), permitted, "web search")
        request = Request(prompt, self.endpoint.max_tokens, web_domains=domains)
        pages: dict[str, str] = {}
        for _ in range(MAX_PAUSES):
            reply = self.line.send(request, steps)
            pages |= reply.pages
            if reply.stop != "paused":
                break
            request = replace(request, history=(*request.history, *reply.turn))
        return pages

    def _converse(self, request: Request, max_calls: int, steps: list[Step]) -> tuple[Request, Reply]:
        while True:
            reply = self.line.send(request, steps)
            if not (reply.stop == "done" and reply.calls and request.may_call_tools):
                return request, reply
            left = max_calls - request.calls_made
            answered = [
                (call, _run(call, request.tools, steps) if number < left else "No calls are left. Give your reply.")
                for number, call in enumerate(reply.calls)
            ]
            history = (*request.history, *reply.turn, *self.line.connect().results(answered))
            made = request.calls_made + len(reply.calls)
            request = replace(request, history=history, calls_made=made, tools_closed=made >= max_calls)


def _run(call: ToolCall, tools: Sequence[Tool], steps: list[Step]) -> str:
    """A tool raises ValueError for a mistake that the model can correct."""
    started, failure = time.time(), None
    try:
        tool = next((tool for tool in tools if tool.name == call.name), None)
        if tool is None:
            raise ValueError("there is no such tool")
        if not isinstance(arguments := json.loads(call.arguments or "{}"), dict):
            raise ValueError("the arguments must be a JSON object")
        result = tool.run(arguments)[:MAX_RESULT_CHARACTERS]
    except ValueError as error:
        result = failure = f"The call failed: {error!s:.500}"
    timing: Json = {"started": started, "ended": time.time()}
    steps.append(Step(name=call.name, kind="tool", asked=call.arguments, answered=result, failure=failure, **timing))
    return fenced("tool_result", result)
