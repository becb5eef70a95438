"""Chat Completions, as Gemini's compatible endpoint and servers such as vLLM and llama.cpp speak it."""

import json
from collections.abc import Sequence
from typing import Any

import openai

from recuse.config.providers import Endpoint
from recuse.providers.faults import faults_of
from recuse.providers.gpt import openai_client
from recuse.providers.messages import Json, Reply, Request, ToolCall, Usage

_STOPS: dict[str, Any] = {"stop": "done", "tool_calls": "done", "length": "truncated", "content_filter": "refused"}


class Compatible:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = openai_client(endpoint)
        self._completions = self._client.chat.completions

    def send(self, request: Request) -> Reply:
        body = self._body(request)
        with faults_of(openai):
            return _reply(self._completions.with_raw_response.create(**body).http_response.json())

    def results(self, answered: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in answered]

    def close(self) -> None:
        self._client.close()

    def _body(self, request: Request) -> Json:
        system = request.prompt.system
        if request.schema:  # a server that enforces a schema does not show it to the model, and some ignore it
            system += f"\n\nThe schema of your JSON reply: {json.dumps(request.schema, separators=(',', ':'))}"
        opening = [{"role": "system", "content": system}, {"role": "user", "content": request.prompt.text}]
        body: Json = {
            "model": self._endpoint.model,
            "messages": [*opening, *request.history],
            "max_tokens": request.max_tokens,
            "reasoning_effort": self._endpoint.effort,
            "temperature": self._endpoint.temperature,
        }
        # Given both, these servers follow the schema and never call a tool.
        if request.may_call_tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
                for tool in request.tools
            ]
            body["tools"] = [{"type": "function", "function": function} for function in functions]
        elif request.schema:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in body.items() if value is not None}


def _reply(completion: Json) -> Reply:
    choice = completion["choices"][0]
    message, reason = choice["message"], str(choice["finish_reason"])
    calls = [(call["id"], call["function"]) for call in message.get("tool_calls") or ()]
    return Reply(
        text="".join(message.get("content") or ""),
        stop="refused" if message.get("refusal") else _STOPS.get(reason.partition(":")[0], "invalid"),
        reason="refusal" if message.get("refusal") else reason,
        usage=_usage(completion["usage"]) if completion.get("usage") else None,
        calls=[ToolCall(call_id, function["name"], str(function["arguments"])) for call_id, function in calls],
        turn=[{key: value for key, value in message.items() if value is not None}],
    )


def _usage(used: Json) -> Usage:
    read = (used.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    # Gemini may count its thinking in the total alone.
    output = max(used.get("completion_tokens") or 0, (used.get("total_tokens") or 0) - used["prompt_tokens"])
    return Usage(input=used["prompt_tokens"] - read, cache_read=read, output=output)
