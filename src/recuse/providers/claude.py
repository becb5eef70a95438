"""Anthropic's Messages API, directly or through Bedrock or Vertex."""

import json
from collections.abc import Sequence
from typing import Any

import anthropic

from recuse.config.providers import Endpoint
from recuse.providers.clients import api_key, client_options
from recuse.providers.faults import Fault, faults_of
from recuse.providers.messages import Json, Reply, Request, ToolCall, Usage

_STOPS: dict[str, Any] = {
    "end_turn": "done",
    "tool_use": "done",
    "pause_turn": "paused",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}
_CLOUD_ERRORS = ("botocore.exceptions", "google.auth.exceptions")


class Claude:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        key = api_key(endpoint)
        options: Json = {**client_options(anthropic, endpoint), "open_telemetry": False}
        self._client: Any
        if endpoint.provider == "bedrock":
            self._client = anthropic.AnthropicBedrock(api_key=key, aws_region=endpoint.region, **options)
        elif endpoint.provider == "vertex":
            place: Json = {"region": endpoint.region, "project_id": endpoint.project}
            self._client = anthropic.AnthropicVertex(access_token=key, **place, **options)
        else:
            self._client = anthropic.Anthropic(api_key=key, **options)
        self._messages = self._client.messages

    def send(self, request: Request) -> Reply:
        body = self._body(request)
        with faults_of(anthropic):
            try:
                with self._messages.stream(**body) as stream:
                    return _reply(stream.get_final_message())
            except Exception as error:
                if type(error).__module__ == "botocore.eventstream":
                    raise Fault("garbled", f"a malformed stream ({error})") from error
                if type(error).__module__ in _CLOUD_ERRORS or "AWS credentials from session" in str(error):
                    raise Fault("denied", str(error)) from error
                raise

    def results(self, answered: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in answered]
        return [{"role": "user", "content": blocks}]

    def close(self) -> None:
        self._client.close()

    def _body(self, request: Request) -> Json:
        cache = {"cache_control": {"type": "ephemeral"}} if self._endpoint.prompt_caching else {}
        blocks = [{"type": "text", "text": text, **(cache if shared else {})} for text, shared in request.prompt.parts]
        tools: list[Json] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        if request.web_domains is not None:
            domains = {"allowed_domains": list(request.web_domains)} if request.web_domains else {}
            tools.append({"type": "web_search_20250305", "name": "web_search", "max_uses": 1, **domains})
        output: Json = {"effort": self._endpoint.effort} if self._endpoint.effort else {}
        if request.schema:
            output["format"] = {"type": "json_schema", "schema": request.schema}
        body = {
            "model": self._endpoint.model,
            "max_tokens": request.max_tokens,
            "system": request.prompt.system,
            "messages": [{"role": "user", "content": blocks}, *request.history],
            "tools": tools,
            "tool_choice": {"type": "none"} if tools and request.tools_closed else None,
            "output_config": output,
        }
        return {key: value for key, value in body.items() if value}


def _reply(message: Any) -> Reply:
    if message.stop_reason is None:
        raise Fault("lost", "the stream ended before the reply did")
    used, blocks = message.usage, message.content
    searches = used.server_tool_use.web_search_requests if used.server_tool_use else 0
    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    found = [block.content for block in blocks if block.type == "web_search_tool_result"]
    category = getattr(message.stop_details, "category", None)
    return Reply(
        text="".join(block.text for block in blocks if block.type == "text"),
        stop=_STOPS.get(message.stop_reason, "invalid"),
        reason=f"{message.stop_reason}, {category}" if category else message.stop_reason,
        usage=Usage(int(used.input_tokens), read, written, int(used.output_tokens), searches),
        calls=[ToolCall(block.id, block.name, json.dumps(block.input)) for block in blocks if block.type == "tool_use"],
        turn=[message.to_param()],
        pages={page.url: page.title for pages in found if isinstance(pages, list) for page in pages},
    )
