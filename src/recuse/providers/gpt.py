"""OpenAI's Responses API, directly or through Azure."""

import os
import re
from collections.abc import Sequence
from typing import Any

import openai

from recuse.config.providers import Endpoint
from recuse.providers.clients import api_key, client_options
from recuse.providers.faults import classify, faults_of
from recuse.providers.messages import Json, Reply, Request, ToolCall, Usage
from recuse.records import digest

GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai/"
_BEFORE_BREAKPOINTS = re.compile(r"o\d|gpt-[34]|gpt-5(\.[0-5])?(-|$)")
_STOPS: dict[str, Any] = {"completed": "done", "max_output_tokens": "truncated", "content_filter": "refused"}


def openai_client(endpoint: Endpoint) -> openai.OpenAI:
    options = client_options(openai, endpoint)
    if endpoint.provider == "azure":
        options["base_url"] = str(endpoint.base_url).rstrip("/").removesuffix("/openai/v1") + "/openai/v1/"
    elif endpoint.provider == "gemini":
        options["base_url"] = endpoint.base_url or GEMINI_URL
    key = api_key(endpoint) or "none"
    if endpoint.provider != "openai":
        # The SDK takes these from the environment, where they are meant for OpenAI alone.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        withheld = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
        options["default_headers"] = {**withheld, "Authorization": f"Bearer {key}"}
    return openai.OpenAI(api_key=key, **options)


class Gpt:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = openai_client(endpoint)
        self._responses = self._client.responses

    def send(self, request: Request) -> Reply:
        body = self._body(request)
        with faults_of(openai):
            return _reply(self._responses.with_raw_response.create(**body).http_response.json())

    def results(self, answered: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": call.id, "output": text} for call, text in answered]

    def close(self) -> None:
        self._client.close()

    def _body(self, request: Request) -> Json:
        endpoint, prompt = self._endpoint, request.prompt
        caching = endpoint.prompt_caching and not _BEFORE_BREAKPOINTS.match(endpoint.model)
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}} if caching else {}
        blocks = [{"type": "input_text", "text": text, **(mark if shared else {})} for text, shared in prompt.parts]
        body: Json = {
            "model": endpoint.model,
            "instructions": prompt.system,
            "input": [{"role": "user", "content": blocks}, *request.history],
            "max_output_tokens": request.max_tokens,
            "store": False,
            "prompt_cache_key": digest(prompt.system, prompt.parts[0].text)[:32],
        }
        if caching:  # the implicit breakpoint would pay to cache every prompt's unshared end
            body["prompt_cache_options"] = {"mode": "explicit"}
        if endpoint.effort:
            body["reasoning"] = {"effort": endpoint.effort}
        if request.schema:
            body["text"] = {
                "format": {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": True}
            }
        if request.tools:
            body["tool_choice"] = "none" if request.tools_closed else "auto"
            body["tools"] = [
                {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
                | {"strict": False}
                for t in request.tools
            ]
        if request.web_domains is not None:
            filters = {"filters": {"allowed_domains": list(request.web_domains)}} if request.web_domains else {}
            body["tools"] = [{"type": "web_search", **filters}]
            body |= {"max_tool_calls": 1, "include": ["web_search_call.action.sources"]}
        return body


def _reply(response: Json) -> Reply:
    if response["status"] == "failed":
        raise classify(200, response["error"], {})
    items, used = response["output"], response["usage"]
    content = [part for item in items if item["type"] == "message" for part in item["content"]]
    final = [item for item in items if item["type"] == "message" and item.get("phase") != "commentary"]
    searches = [item for item in items if item["type"] == "web_search_call"]
    sources = [source for item in searches for source in (item.get("action") or {}).get("sources") or ()]
    sources += [note for part in content for note in part.get("annotations") or ()]
    cache = used.get("input_tokens_details") or {}
    read, written = cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0
    reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
    refused = any(part["type"] == "refusal" for part in content)
    return Reply(
        text="".join(part.get("text", "") for item in final for part in item["content"]),
        stop="refused" if refused else _STOPS.get(reason, "invalid"),
        reason="refusal" if refused else reason,
        usage=Usage(used["input_tokens"] - read - written, read, written, int(used["output_tokens"]), len(searches)),
        calls=[ToolCall(i["call_id"], i["name"], i["arguments"]) for i in items if i["type"] == "function_call"],
        turn=items,
        pages={source["url"]: source.get("title", "") for source in sources if "url" in source},
    )
