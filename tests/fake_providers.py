"""A loopback server that speaks each provider's format, refuses what its documents forbid, and meters its cache."""

import base64
import json
import os
import re
import struct
import threading
import time
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from recuse.config.judges import GrmJudgeSettings

PROVIDERS = ("anthropic", "bedrock", "vertex", "openai", "azure", "gemini", "compatible")
KEY_VARIABLE, KEY = "RECUSE_TEST_KEY", "not-a-real-key"
MODELS = {"anthropic": "claude-opus-5-6", "openai": "gpt-5.6-sol", "gemini": "gemini-3.8-flash"}
_FORMATS = {"bedrock": "anthropic", "vertex": "anthropic", "azure": "openai", "compatible": "gemini"}
_PATHS = {
    "anthropic": "/v1/messages",
    "bedrock": "/model/[^/]+/invoke-with-response-stream",
    "vertex": "/projects/p/locations/r/publishers/anthropic/models/[^/]+:streamRawPredict",
    "openai": "/responses",
    "azure": "/openai/v1/responses",
    "gemini": "/chat/completions",
    "compatible": "/chat/completions",
}
_MIN_CACHED = {"anthropic": 1024, "openai": 1024, "gemini": 4096}
_THINKING = {"type": "thinking", "thinking": "", "signature": "sealed"}
_REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}
_SIGNATURE = {"google": {"thought_signature": "sealed"}}


@dataclass
class Say:
    text: str = ""
    stop: str = "done"
    """Or `cut`, or `refused`."""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments."""
    pages: tuple = ()


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Hang:
    seconds: float


@dataclass
class Call:
    provider: str
    body: dict
    headers: dict
    system: str = ""
    blocks: list = field(default_factory=list)
    """Pairs of a text and whether a cache breakpoint ends it."""
    history: list = field(default_factory=list)
    results: list = field(default_factory=list)
    tools: list = field(default_factory=list)
    may_call: bool = False
    searches: bool = False
    schema: dict | None = None
    max_tokens: int = 0
    usage: Counter = field(default_factory=Counter)
    started: float = field(default_factory=time.monotonic)

    @property
    def format(self):
        return _FORMATS.get(self.provider, self.provider)

    @property
    def text(self):
        return "\n\n".join(text for text, _ in self.blocks)

    def section(self, tag):
        return "\n".join(re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", self.text, re.DOTALL))


def tokens(text):
    return len(text) // 4


class FakeProvider(ThreadingHTTPServer):
    """`script(call)` returns a text, a dict to send as JSON, a Say, a Raw or a Hang."""

    request_queue_size = 256

    def __init__(self, script, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.latency = script, latency
        self.calls, self.broken_rules, self.cache = [], [], set()
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def __enter__(self):
        os.environ[KEY_VARIABLE] = KEY
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        assert not self.broken_rules

    def settings(self, provider="anthropic", **changes):
        """Always with a key and this address, so that no SDK looks elsewhere for credentials."""
        place = {"bedrock": {"region": "us-east-1"}, "vertex": {"region": "r", "project": "p"}}.get(provider, {})
        model = MODELS[_FORMATS.get(provider, provider)] if provider != "compatible" else "own-model"
        url = f"http://127.0.0.1:{self.server_port}/{provider}"
        given = {"provider": provider, "model": model, "base_url": url, "api_key_variable": KEY_VARIABLE}
        return given | place | changes

    def endpoint(self, provider="anthropic", **changes):
        return GrmJudgeSettings(**self.settings(provider, **changes))

    @property
    def usage(self):
        return sum((call.usage for call in self.calls), Counter())

    def meter(self, call):
        """Returns the prefixes that the call writes. A prefix starts with the tools and the schema."""
        head = json.dumps([call.body.get("tools"), call.schema]) + call.system
        whole = head + "".join(text for text, _ in call.blocks) + json.dumps(call.history)
        ends, end = [], len(head)
        for text, marked in call.blocks:
            end += len(text)
            ends += [end] * marked
        if call.format == "gemini":  # it caches any prefix, unasked and free
            ends = range(4096, len(whole), 4096)
        prefixes = {
            end // 4: hash((call.provider, whole[:end])) for end in ends if end // 4 >= _MIN_CACHED[call.format]
        }
        read = max((size for size, prefix in prefixes.items() if prefix in self.cache), default=0)
        written = 0 if call.format == "gemini" else max(prefixes, default=0) - read
        call.usage.update(input=tokens(whole) - read - written, cache_read=read, cache_write=written)
        return prefixes.values()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server, (_, provider, path) = self.server, self.path.split("/", 2)
        content = self.rfile.read(length := int(self.headers["content-length"]))
        if len(content) < length:  # the client was killed
            return
        call = Call(provider, json.loads(content), {name.lower(): value for name, value in self.headers.items()})
        try:
            assert re.fullmatch(_PATHS[provider], f"/{path}"), path
            assert call.headers["authorization"] in (f"Bearer {KEY}", "Bearer none"), "the key"
            _READERS[call.format](call, call.body)
        except AssertionError as broken:
            server.broken_rules.append(repr(broken))
            self._send(Raw(400, {"error": {"type": "invalid_request_error", "message": str(broken)}}))
            return
        with server.lock:
            server.calls.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        answer = server.script(call)
        if isinstance(answer, str | dict):
            answer = Say(answer if isinstance(answer, str) else json.dumps(answer))
        written = server.meter(call) if isinstance(answer, Say) else ()
        time.sleep(max(0, call.started + getattr(answer, "seconds", server.latency) - time.monotonic()))
        with server.lock:
            server.cache.update(written)  # readable only once the reply starts
            server.in_flight -= 1
        if isinstance(answer, Say):
            call.usage["output"] = call.max_tokens if answer.stop == "cut" else tokens(answer.text) + 1
            answer = _WRITERS[call.format](call, answer)
        self._send(answer if isinstance(answer, Raw) else Raw(504))

    def _send(self, raw):
        body = raw.body if isinstance(raw.body, bytes | str) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(raw.status)
        for name, value in {"content-type": "application/json", "content-length": len(body), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _check_schema(node):
    assert not node.keys() & {"minimum", "maximum", "minLength", "maxLength", "oneOf", "minItems", "$ref"}, node
    if node.get("type") == "object":
        assert node["additionalProperties"] is False
        assert set(node["required"]) == set(node["properties"])
    for child in [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]:
        _check_schema(child)


def _read_common(call, body, schema):
    assert call.format == "gemini" or not body.keys() & {"temperature", "top_p", "top_k", "thinking"}
    assert sum(marked for _, marked in call.blocks) <= 4
    assert all(text.strip() for text, _ in call.blocks)
    declared = [tool.get("function", tool) for tool in body.get("tools", ())]
    call.searches = any(tool.get("type", "").startswith("web_search") for tool in declared)
    call.tools = [tool.get("name", "web_search") for tool in declared]
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in call.tools)
    assert body.get("tool_choice", "auto") in ("auto", "none", {"type": "none"})
    call.may_call = bool(call.tools) and body.get("tool_choice", "auto") == "auto"
    if schema:
        _check_schema(schema)
    call.schema = schema


def _read_anthropic(call, body):
    assert body.get("stream") or call.provider == "bedrock"
    first, *call.history = body["messages"]
    call.system, call.max_tokens = body["system"], body["max_tokens"]
    call.blocks = [(block["text"], "cache_control" in block) for block in first["content"]]
    for turn, after in zip(call.history, [*call.history[1:], None], strict=False):
        if turn["role"] == "assistant":
            assert turn["content"][0] == _THINKING, "thinking must come back untouched"
            if used := [block["id"] for block in turn["content"] if block["type"] == "tool_use"]:
                assert body.get("tools"), "tools must not change"
                assert used == [block["tool_use_id"] for block in after["content"]]
                call.results += [block["content"] for block in after["content"]]
    _read_common(call, body, body.get("output_config", {}).get("format", {}).get("schema"))


def _read_openai(call, body):
    assert body["store"] is False
    first, *call.history = body["input"]
    call.system, call.max_tokens = body["instructions"], body["max_output_tokens"]
    call.blocks = [(block["text"], "prompt_cache_breakpoint" in block) for block in first["content"]]
    made, answered = (
        [i for i in call.history if i.get("type") == t] for t in ("function_call", "function_call_output")
    )
    assert [item["call_id"] for item in made] == [item["call_id"] for item in answered]
    assert not call.history or call.history[0] == _REASONING, "reasoning must be replayed"
    call.results = [item["output"] for item in answered]
    _read_common(call, body, body.get("text", {}).get("format", {}).get("schema"))


def _read_completions(call, body):
    assert not (body.get("tools") and body.get("response_format")), "a schema silences tools"
    system, first, *call.history = body["messages"]
    call.system, call.max_tokens, call.blocks = system["content"], body["max_tokens"], [(first["content"], False)]
    made = [made for turn in call.history for made in turn.get("tool_calls", ())]
    assert all(each.get("extra_content") == _SIGNATURE for each in made), "the thought signature must come back"
    call.results = [turn["content"] for turn in call.history if turn["role"] == "tool"]
    assert len(made) == len(call.results)
    _read_common(call, body, body.get("response_format", {}).get("json_schema", {}).get("schema"))


def _numbered(call, say):
    return [(f"call_{len(call.results) + n}", name, arguments) for n, (name, arguments) in enumerate(say.calls)]


def _write_anthropic(call, say):
    used = call.usage
    usage = {"input_tokens": used["input"], "output_tokens": 0, "cache_read_input_tokens": used["cache_read"] or None}
    usage |= {"cache_creation_input_tokens": used["cache_write"] or None}
    blocks = [(_THINKING, None)]
    if call.searches:
        pages = [{"type": "web_search_result", "url": url, "title": "A", "encrypted_content": "x"} for url in say.pages]
        blocks.append(({"type": "web_search_tool_result", "tool_use_id": "s", "content": pages}, None))
        usage["server_tool_use"] = {"web_search_requests": 1, "web_fetch_requests": 0}
    blocks += [({"type": "text", "text": ""}, {"type": "text_delta", "text": say.text})] * bool(say.text)
    for call_id, name, arguments in _numbered(call, say):
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, delta))
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta}] * bool(delta)
        events.append({"type": "content_block_stop", "index": index})
    stop = {"cut": "max_tokens", "refused": "refusal", "done": "tool_use" if say.calls else "end_turn"}[say.stop]
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": used["output"]}})
    events.append({"type": "message_stop"})
    if call.provider == "bedrock":
        return Raw(200, b"".join(map(_aws_frame, events)), {"content-type": "application/vnd.amazon.eventstream"})
    return stream(events)


def stream(events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Raw(200, body, {"content-type": "text/event-stream"})


def _aws_frame(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _write_openai(call, say):
    used, items = call.usage, [_REASONING]
    if call.searches:
        items.append({"type": "web_search_call", "action": {"sources": [{"url": url} for url in say.pages]}})
    part = {"type": "refusal", "refusal": "No."} if say.stop == "refused" else {"type": "output_text", "text": say.text}
    if say.text or say.stop == "refused":
        items.append({"type": "message", "role": "assistant", "phase": "final_answer", "content": [part]})
    for call_id, name, arguments in _numbered(call, say):
        items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)})
    usage = {
        "input_tokens": used["input"] + used["cache_read"] + used["cache_write"],
        "input_tokens_details": {"cached_tokens": used["cache_read"], "cache_write_tokens": used["cache_write"]},
        "output_tokens": used["output"],
    }
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return Raw(200, {"status": "completed", "output": items, "usage": usage, **(cut if say.stop == "cut" else {})})


def _write_completions(call, say):
    used = call.usage
    calls = [
        {"id": i, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        | {"extra_content": _SIGNATURE}
        for i, name, arguments in _numbered(call, say)
    ]
    message = {"role": "assistant", "content": say.text or None, "tool_calls": calls or None}
    stop = {"cut": "length", "refused": "content_filter", "done": "stop"}[say.stop]
    prompt = used["input"] + used["cache_read"]
    usage = {"prompt_tokens": prompt, "completion_tokens": 1, "total_tokens": prompt + used["output"]}
    usage["prompt_tokens_details"] = {"cached_tokens": used["cache_read"]}
    return Raw(200, {"choices": [{"message": message, "finish_reason": stop}], "usage": usage})


_READERS = {"anthropic": _read_anthropic, "openai": _read_openai, "gemini": _read_completions}
_WRITERS = {"anthropic": _write_anthropic, "openai": _write_openai, "gemini": _write_completions}
