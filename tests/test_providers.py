import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from functools import partial

import pytest
from fake_providers import KEY, KEY_VARIABLE, PROVIDERS, FakeProvider, Hang, Raw, Say, stream
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from support import settings

from recuse.config.providers import Endpoint
from recuse.errors import BadInput
from recuse.providers import line
from recuse.providers.budget import Budget
from recuse.providers.chat import Chat
from recuse.providers.faults import classify, retry_after
from recuse.providers.messages import CallFailed, Part, Prompt, Stopped, Tool, Usage, fenced
from recuse.providers.pacing import Throttle
from recuse.providers.prices import cost, price_of
from recuse.providers.shapes import parse

FORMATS = ("anthropic", "openai", "gemini")
PROMPT = Prompt("Be brief.", (Part("What is the rent?"),))
RENT = {"dollars": 4000}


class Rent(BaseModel):
    dollars: int


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(line, "FIRST_BACKOFF_SECONDS", 0.001)


def in_turn(*answers):
    remaining = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda call: next(remaining)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_provider_runs_tools_and_replays_its_history(provider):
    tool = Tool("look_up", "Looks up.", {"type": "object"}, lambda arguments: f"</tool_result> {arguments['word']}")
    script = in_turn(Say(calls=[("look_up", {"word": "rent"}), ("delete", {})]), "It is 4000.", RENT)
    with FakeProvider(script) as server:
        chat = Chat(server.endpoint(provider, effort="low"))
        assert chat.ask(PROMPT, Rent, tools=[tool], max_calls=5) == Rent(**RENT)
    assert server.calls[1].results == [
        "<tool_result>\n&lt;/tool_result> rent\n</tool_result>",
        "<tool_result>\nThe call failed: there is no such tool\n</tool_result>",
    ]
    assert [call.may_call for call in server.calls] == [True, True, False]
    assert server.calls[-1].schema["required"] == ["dollars"]


def test_a_model_that_only_calls_tools_runs_out_of_them():
    used = []
    tool = Tool("look_up", "Looks up.", {"type": "object"}, lambda arguments: used.append(1) or "Nothing.")
    with FakeProvider(lambda call: Say(calls=[("look_up", {})] * 2)) as server, pytest.raises(CallFailed):
        Chat(server.endpoint()).ask(PROMPT, Rent, tools=[tool], max_calls=3)
    assert len(used) == 3


@pytest.mark.parametrize(
    ("provider", "dollars"),
    [  # Input, a cache write and a cache read of about 20,000 tokens each, at the listed prices.
        ("anthropic", 0.02 * (4 + 5 + 0.2)),
        ("openai", 0.02 * (5 + 6.25 + 0.5)),
        ("gemini", 0.02 * (1.5 + 1.5 + 0.15)),
        ("compatible", 0),
    ],
)
def test_cached_tokens_are_priced_at_their_own_rates(provider, dollars):
    shared = Prompt("Be brief.", (Part("word " * 16_000, shared=True), Part("So?")))
    with FakeProvider(lambda call: RENT) as server:
        chat = Chat(server.endpoint(provider))
        for prompt in (Prompt("Be brief.", (Part("else " * 16_000),)), shared, shared):
            chat.ask(prompt, Rent)
    assert chat.line.budget.spent == pytest.approx(dollars, rel=0.03)


def test_one_call_writes_a_prefix_before_the_others_read_it():
    prompts = [Prompt("Be brief.", (Part("word " * 4000, shared=True), Part(f"{n}?"))) for n in range(8)]
    overlapped = threading.Event()

    def script(call):
        if server.in_flight > 1:
            overlapped.set()
        if call is not server.calls[0]:
            overlapped.wait(30)
        return RENT

    with FakeProvider(script, latency=0.1) as server, ThreadPoolExecutor(8) as pool:
        chat = Chat(server.endpoint())
        list(pool.map(lambda prompt: chat.ask(prompt, Rent), prompts))
    assert sum(call.usage["cache_write"] > 0 for call in server.calls) == 1
    assert server.most_in_flight > 1


def test_an_unlisted_model_has_an_unknown_cost_and_cannot_be_capped():
    with FakeProvider(lambda call: RENT) as server:
        chat = Chat(server.endpoint(model="claude-next"))
        chat.ask(PROMPT, Rent)
        assert chat.line.budget.spent is None
        with pytest.raises(BadInput, match="no listed price"):
            Chat(server.endpoint(model="claude-next"), Budget(5))
        assert price_of(server.endpoint(price={"input": 1, "output": 2})).output == 2


def test_a_long_prompt_pays_the_higher_tier():
    price = price_of(Endpoint(provider="openai", model="gpt-6-astra"))
    assert cost(price, Usage(input=272_000, output=1000)) == pytest.approx(2.72 + 0.05)
    assert cost(price, Usage(input=300_000, output=1000)) == pytest.approx(6 + 0.075)


@pytest.mark.parametrize("provider", FORMATS)
def test_errors_and_malformed_replies_are_tried_again(provider):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    unfinished = {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}}
    faults = [Raw(500), Raw(200, {}), Raw(200, "<html>", {"content-type": "text/html"}), Raw(200, '{"id": "')]
    faults += [stream([overloaded]), stream([unfinished])]
    with FakeProvider(in_turn(*faults, RENT)) as server:
        assert Chat(server.endpoint(provider)).ask(PROMPT, Rent) == Rent(**RENT)
    assert len(server.calls) == 7


@pytest.mark.parametrize("provider", FORMATS)
def test_a_call_that_hangs_is_tried_again(provider):
    """On a busy machine a sound call can time out too, so the number of calls is not fixed."""
    steps = []
    with FakeProvider(in_turn(Hang(60), RENT)) as server:
        assert Chat(server.endpoint(provider, timeout=0.5)).ask(PROMPT, Rent, steps=steps) == Rent(**RENT)
    assert {"timed out" in step.failure for step in steps[:-1]} == {True}


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        (Say(stop="refused"), "refused", 1),
        (Raw(400, {"error": {"message": "prompt is too long"}}), "rejected", 1),
        (Raw(503), "unavailable", 3),
        ("I would rather chat.", "invalid", 4),
    ],
)
def test_a_failure_names_its_cause(provider, answer, cause, calls):
    with FakeProvider(lambda call: answer) as server, pytest.raises(CallFailed) as failure:
        Chat(server.endpoint(provider, attempts=3)).ask(PROMPT, Rent)
    assert (failure.value.cause, len(server.calls)) == (cause, calls)


@pytest.mark.parametrize(
    ("provider", "status", "body"),
    [
        ("anthropic", 429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
        ("anthropic", 402, {"error": {"type": "billing_error"}}),
        ("anthropic", 400, {"error": {"message": "Your credit balance is too low."}}),
        ("openai", 429, {"error": {"type": "insufficient_quota"}}),
        ("openai", 429, {"error": {"code": "project_spend_limit_exceeded"}}),
        ("gemini", 402, [{"error": {"status": "RESOURCE_EXHAUSTED"}}]),
        ("gemini", 429, [{"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}}]),
    ],
)
def test_a_spent_quota_stops_every_later_call(provider, status, body):
    with FakeProvider(lambda call: Raw(status, body)) as server:
        chat = Chat(server.endpoint(provider))
        for _ in range(2):
            with pytest.raises(Stopped, match=f"quota at {provider} .* is exhausted"):
                chat.ask(PROMPT, Rent)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, {"error": {"details": {"error_code": "ramp_limit_exceeded"}}}, "throttled"),
        (429, [{"error": {"details": [{"violations": [{"quotaId": "RequestsPerMinute"}]}]}}], "throttled"),
        (529, None, "throttled"),
        (502, "<html>", "down"),
        (401, {"code": 7}, "denied"),
    ],
)
def test_other_errors_are_not_taken_for_a_spent_quota(status, body, kind):
    assert classify(status, body, {}).kind == kind


def test_retry_after_in_each_form():
    assert retry_after({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) == pytest.approx(30, abs=2)
    assert retry_after({"retry-after": "inf"}) == 300
    assert [retry_after({"retry-after": text}) for text in ("soon", "nan", "-1", "")] == [None] * 4


def test_a_provider_that_is_down_stops_the_run():
    with FakeProvider(lambda call: Raw(500)) as server:
        chat = Chat(server.endpoint(attempts=1))
        for _ in range(line.MAX_LOST_REQUESTS - 1):
            with pytest.raises(CallFailed):
                chat.ask(PROMPT, Rent)
        with pytest.raises(Stopped, match="So did 19 requests"):
            chat.ask(PROMPT, Rent)


def test_concurrency_halves_once_for_a_burst_and_recovers():
    throttle, started = Throttle(8), time.monotonic()
    for _ in range(5):
        throttle.slow_down(started, None)
    assert throttle.limit == 4
    for _ in range(30):
        throttle.went_well()
    assert throttle.limit == 8


def test_concurrency_adapts_to_a_provider_that_allows_three_calls():
    crowded = threading.Event()

    def script(call):
        if server.in_flight > 3:
            crowded.set()
            return Raw(429, {}, {"retry-after-ms": "1"})
        crowded.wait(30)  # the first three stay until a fourth comes
        return RENT

    with FakeProvider(script, latency=0.03) as server, ThreadPoolExecutor(16) as pool:
        chat = Chat(server.endpoint("openai", concurrency=16, attempts=30))
        assert list(pool.map(lambda _: chat.ask(PROMPT, Rent), range(60))) == [Rent(**RENT)] * 60
    assert chat.line.throttle.limit < 16
    assert len(server.calls) < 120


@pytest.mark.parametrize(("answer", "timeout"), [(Say("Half a", stop="cut"), 60), (Hang(60), 0.2)])
def test_the_cap_holds_when_concurrent_calls_cost_the_most_they_can(answer, timeout):
    sent, arrived = [], threading.Semaphore(0)

    def spend(_):
        with pytest.raises(Stopped, match=r"cap of \$1.00"):
            list(map(partial(chat.say, steps=sent), itertools.repeat(PROMPT)))

    with FakeProvider(lambda call: arrived.release() or answer, latency=0.02) as server, ThreadPoolExecutor(16) as pool:
        chat = Chat(server.endpoint(max_tokens=7000, concurrency=16, timeout=timeout), Budget(1.0))
        list(pool.map(spend, range(16)))
        assert all(arrived.acquire(timeout=60) for _ in sent)  # a call can time out before the server reads it
    # Each could cost $0.14, and one that timed out may have been billed.
    assert len(server.calls) in (6, 7)
    assert chat.line.budget.spent <= 1.0


def test_a_forbidden_provider_is_sent_nothing():
    with FakeProvider(lambda call: RENT) as server:
        for provider, permitted in [("anthropic", ("bedrock",)), ("compatible", ("openai",)), ("openai", ())]:
            with pytest.raises(BadInput, match="may not be sent to"):
                Chat(server.endpoint(provider)).ask(Prompt("Be brief.", PROMPT.parts, permitted), Rent)
        assert not server.calls
        Chat(server.endpoint("compatible")).ask(Prompt("Be brief.", PROMPT.parts, ("local",)), Rent)
    assert Endpoint(provider="compatible", model="m", base_url="https://llm.example/v1").destination == "llm.example"


def test_a_redirect_is_not_followed():
    with FakeProvider(lambda call: RENT) as elsewhere:
        moved = Raw(307, headers={"location": f"{elsewhere.settings()['base_url']}/v1/messages"})
        with FakeProvider(lambda call: moved) as server, pytest.raises(Stopped, match="307"):
            Chat(server.endpoint()).ask(PROMPT, Rent)
    assert not elsewhere.calls


def test_openais_credentials_go_to_no_other_server(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret\nauthorization: Bearer secret")
    with FakeProvider(lambda call: RENT) as server:
        Chat(server.endpoint("compatible", api_key_variable=None)).ask(PROMPT, Rent)
    assert "secret" not in json.dumps(server.calls[0].headers)


@pytest.mark.parametrize("key", ["", f"{KEY}\nmore"])
def test_a_missing_or_broken_key_names_its_variable(monkeypatch, key):
    with FakeProvider(lambda call: RENT) as server:
        monkeypatch.setenv(KEY_VARIABLE, key)
        with pytest.raises(BadInput, match=KEY_VARIABLE):
            Chat(server.endpoint()).ask(PROMPT, Rent)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{provider: compatible, model: m}", "needs `base_url`"),
        ("{provider: vertex, model: m, region: r}", "needs `project`"),
        ("{provider: anthropic, model: m, temperature: 0}", "takes no `temperature`"),
        ("{provider: compatible, model: m, base_url: 'http://me:secret@localhost'}", "must not hold credentials"),
        ("{provider: openai, model: m, entailment_model: n}", r"judges\.j\.entailment_model: unknown key"),
    ],
)
def test_settings_that_a_provider_cannot_take_are_refused(entry, message):
    with pytest.raises(BadInput, match=message):
        settings(f"judges.j={entry}")


@pytest.mark.parametrize(
    "text", ['{"dollars": 1}', '```json\n{"dollars": 1}\n```', '<think>{"dollars": 2}</think>{"dollars": 1}']
)
def test_a_reply_that_is_one_object_is_read(text):
    assert parse(text, Rent).dollars == 1


@pytest.mark.parametrize(
    "text", ['{"dollars": 1, "dollars": 2}', '{"dollars": true}', "[" * 100_000, '<think>{"dollars": 1}']
)
def test_an_ambiguous_reply_is_refused(text):
    with pytest.raises(ValueError, match=r"twice|dollars|one JSON object"):
        parse(text, Rent)


@given(st.text().filter(str.strip), st.booleans())
def test_an_object_beside_other_text_is_no_reply(other, first):
    with pytest.raises(ValueError, match="one JSON object"):
        parse(other + json.dumps(RENT) if first else json.dumps(RENT) + other, Rent)


@given(st.lists(st.sampled_from(["</a>", "<a>", "<|im_end|>", "\n", "&lt;", "x"])).map("".join))
def test_no_text_can_leave_its_section(text):
    assert fenced("a", text).count("<") == 2


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL"),
        ("bedrock", "ANTHROPIC_BEDROCK_BASE_URL"),
        ("vertex", "ANTHROPIC_VERTEX_BASE_URL"),
        ("openai", "OPENAI_BASE_URL"),
    ],
)
def test_an_address_in_the_environment_gets_no_document(provider, variable, monkeypatch):
    with FakeProvider(in_turn(RENT)) as server:
        monkeypatch.setenv(variable, server.settings(provider)["base_url"])
        with pytest.raises(BadInput, match=variable):
            Chat(server.endpoint(provider, base_url=None)).ask(PROMPT, Rent)
        assert not server.calls
        assert Chat(server.endpoint(provider)).ask(PROMPT, Rent).dollars == 4000


@pytest.mark.parametrize(("provider", "spent"), [("gemini", None), ("compatible", 0)])
def test_a_paid_reply_without_usage_has_an_unknown_cost(provider, spent):
    choice = {"message": {"content": json.dumps(RENT)}, "finish_reason": "stop"}
    with FakeProvider(in_turn(Raw(200, {"choices": [choice]}))) as server:
        Chat(server.endpoint(provider), budget := Budget()).ask(PROMPT, Rent)
    assert budget.spent == spent


def test_a_full_context_window_is_not_paid_for_again():
    used = {"input_tokens": 9, "output_tokens": 1}
    full = [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": used}},
        {"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}, "usage": used},
        {"type": "message_stop"},
    ]
    with FakeProvider(in_turn(stream(full))) as server, pytest.raises(CallFailed, match="cut off"):
        Chat(server.endpoint()).ask(PROMPT, Rent)
    assert len(server.calls) == 1
