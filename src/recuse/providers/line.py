"""One request, tried until the provider answers it. This is the only retry policy: the SDKs' own are off."""

import json
import logging
import random
import threading
import time
from contextlib import nullcontext

from recuse.config.providers import Endpoint
from recuse.errors import BadInput
from recuse.providers.budget import Budget
from recuse.providers.faults import Fault
from recuse.providers.messages import CHARACTERS_PER_TOKEN, CallFailed, Reply, Request, Usage, Wire, permits
from recuse.providers.pacing import Prefixes, Throttle
from recuse.providers.prices import cost, price_of
from recuse.records import Step

logger = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 60
MIN_CACHED_TOKENS = 1024
MAX_LOST_REQUESTS = 20
"""In a row, each after all its attempts. Then the provider is taken to be down."""
FRAMING_TOKENS = 1000
SEARCH_TOKENS = 100_000
MAX_SHARED_CHARACTERS_IN_STEP = 30_000


def check_permitted(endpoint: Endpoint, permitted: tuple[str, ...] | None, what: str) -> None:
    if not permits(permitted, endpoint.destination):
        raise BadInput(
            f"{what} may not be sent to {endpoint.destination}, where {endpoint.model} runs. "
            f"Its permitted providers are: {', '.join(permitted or ()) or 'none'}. Use a model on one of those."
        )


class Line:
    def __init__(self, endpoint: Endpoint, budget: Budget) -> None:
        self.endpoint, self.budget, self.price = endpoint, budget, price_of(endpoint)
        if self.price is None and budget.cap_usd is not None:
            raise BadInput(
                f"{endpoint.model} has no listed price, so judging.max_cost_usd cannot hold. "
                "Give it `price: {input: DOLLARS, output: DOLLARS}`, for a million tokens."
            )
        self.throttle = Throttle(endpoint.concurrency)
        self._prefixes = Prefixes()
        self._lost = 0
        self._wire: Wire | None = None
        self._connecting = threading.Lock()

    def connect(self) -> Wire:
        """Loads the SDK and reads the key, which neither a dry run nor stored work needs."""
        with self._connecting:
            self._wire = self._wire or _wire(self.endpoint)
            return self._wire

    def close(self) -> None:
        if self._wire:
            self._wire.close()

    def send(self, request: Request, steps: list[Step]) -> Reply:
        endpoint, attempt = self.endpoint, 0
        check_permitted(endpoint, request.prompt.permitted, "This task")
        wire, prefix = self.connect(), self._prefix(request)
        while True:
            try:
                with self._prefixes.turn(prefix) if prefix else nullcontext(), self.throttle.slot():
                    return self._attempt(wire, request, steps)
            except Fault as fault:
                attempt += 1
                if fault.kind == "rejected":
                    raise CallFailed("rejected", f"{endpoint.model} rejected the request: {fault.message}") from fault
                if attempt == endpoint.attempts:
                    message = f"{endpoint.model} failed {attempt} times, last with {fault.message}"
                    self._lost += 1
                    if self._lost >= MAX_LOST_REQUESTS:
                        self.budget.refuse(f"{message}\nSo did {self._lost - 1} requests before it. Run again later.")
                    raise CallFailed("invalid" if fault.kind == "garbled" else "unavailable", message) from fault
                backoff = min(FIRST_BACKOFF_SECONDS * 2 ** min(attempt, 16), MAX_BACKOFF_SECONDS)
                logger.debug("%s: %s", endpoint.model, fault.message)
                self.budget.sleep(random.uniform(backoff / 2, backoff) if fault.wait is None else fault.wait)

    def _attempt(self, wire: Wire, request: Request, steps: list[Step]) -> Reply:
        self.budget.sleep(self.throttle.resume_at - time.monotonic())
        most = self._most(request)
        self.budget.hold(most)
        began, started = time.monotonic(), time.time()
        reply, failure, in_doubt = None, None, True
        try:
            reply = wire.send(request)
            in_doubt = reply.usage is None
            failure = None if reply.stop in ("done", "paused") else f"{reply.stop}: {reply.reason}"
            self.throttle.went_well()
            self._lost = 0
            return reply
        except Fault as fault:
            failure, in_doubt = fault.message, fault.kind in ("lost", "garbled")
            self._heed(fault, began)
            raise
        finally:
            usage = reply.usage if reply and reply.usage else Usage()
            unmetered = reply and reply.usage is None and self.price and (self.price.input or self.price.output)
            charge = cost(self.price, usage) if self.price and not unmetered else None
            self.budget.settle(most, charge, in_doubt=in_doubt)
            steps.append(_step(request, reply, usage, charge, failure, started))

    def _heed(self, fault: Fault, began: float) -> None:
        where = f"{self.endpoint.provider} ({self.endpoint.model})"
        if fault.kind == "throttled":
            self.throttle.slow_down(began, fault.wait)
        elif fault.kind == "spent":
            self.budget.refuse(f"The quota at {where} is exhausted: {fault.message}\nRaise it, and run again.")
        elif fault.kind == "denied":
            self.budget.refuse(f"{where} refused: {fault.message}\nCheck the key, the model's id and `base_url`.")

    def _prefix(self, request: Request) -> int | None:
        first = request.prompt.parts[0]
        long_enough = len(request.prompt.system) + len(first.text) >= MIN_CACHED_TOKENS * CHARACTERS_PER_TOKEN
        wanted = self.endpoint.prompt_caching and first.shared and long_enough
        return hash((request.prompt.system, first.text)) if wanted else None

    def _most(self, request: Request) -> float:
        """No tokenizer makes more than one token of a byte."""
        if self.price is None or self.budget.cap_usd is None:
            return 0.0
        tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
        sent = json.dumps([request.prompt.system, request.prompt.text, request.schema, tools], ensure_ascii=False)
        searches = int(request.web_domains is not None)
        tokens = len(f"{sent}{request.history}".encode()) + FRAMING_TOKENS + SEARCH_TOKENS * searches
        rest = {"output": request.max_tokens, "searches": searches}
        return max(cost(self.price, Usage(**{kind: tokens}, **rest)) for kind in ("input", "cache_write"))


def _wire(endpoint: Endpoint) -> Wire:
    if endpoint.provider in ("anthropic", "bedrock", "vertex"):
        from recuse.providers.claude import Claude

        return Claude(endpoint)
    from recuse.providers.compatible import Compatible
    from recuse.providers.gpt import Gpt

    return Gpt(endpoint) if endpoint.provider in ("openai", "azure") else Compatible(endpoint)


def _step(
    request: Request, reply: Reply | None, usage: Usage, charge: float | None, failure: str | None, started: float
) -> Step:
    limit = MAX_SHARED_CHARACTERS_IN_STEP
    parts = [f"{text[:limit]}\n[excerpt]" if shared and text[limit:] else text for text, shared in request.prompt.parts]
    said = [reply.text, *(f"{call.name}({call.arguments})" for call in reply.calls)] if reply else []
    return Step(
        name=request.prompt.name,
        kind="model",
        started=started,
        ended=time.time(),
        asked="[the exchange goes on]" if request.history else "\n\n".join([request.prompt.system, *parts]),
        answered="\n".join(filter(None, said)).encode(errors="replace").decode(),
        failure=failure,
        input_tokens=usage.all_input,
        output_tokens=usage.output,
        cost_usd=charge,
    )
