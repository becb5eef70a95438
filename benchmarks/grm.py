"""The GRM's input cost, throughput and search time, through the real SDKs against the tests' loopback server.

    python benchmarks/grm.py cost | throughput | search

The server counts four characters as a token, and its model is a script.
"""

import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fake_providers import FakeProvider
from scripted_judge import LEASE, large_task, lawyer, matches_of, panel_of, prose, task

from recuse.judging.matches import failures
from recuse.providers.messages import Part, Prompt, Usage
from recuse.providers.prices import cost, price_of
from recuse.records import Comparison, Document, Response

PROVIDERS = ("anthropic", "openai", "gemini")
SHARE = "judging.both_orders_share=0.1"


def round_robin(server, tasks, **changes):
    """Returns the seconds that it took, and the dry run's estimate."""
    problems, responses = [problem for problem, _ in tasks], [r for _, answers in tasks for r in answers]
    matchups = [(p.id, x.model, y.model) for p, answers in tasks for x, y in combinations(answers, 2)]
    with (
        tempfile.TemporaryDirectory() as folder,
        matches_of(server, Path(folder), problems, responses, SHARE, **changes) as (matches, panel),
    ):
        (estimate,) = matches.estimate(matchups)
        panel.judge("grm").agent.chat.line.connect()
        started = time.monotonic()
        assert not failures(matches.judge(matchups))
        return time.monotonic() - started, estimate


def input_cost(server, provider, *, cached):
    """From the server's meter. Gemini caches unasked, so without reuse every token is priced as new."""
    used = server.usage
    usage = Usage(used["input"], used["cache_read"], used["cache_write"])
    flat = price_of(server.endpoint(provider)).model_copy(update={"long_above": None})
    return cost(flat, usage if cached else Usage(usage.all_input))


def costs():
    problem, responses = large_task()
    pairs = [Comparison(problem=problem, a=a, b=b) for a, b in combinations(responses, 2)]
    print("provider   no reuse  stored work  with caching  share  one-call judge  input tokens: metered, estimated")
    for provider in PROVIDERS:
        with FakeProvider(lawyer) as alone:
            for comparison in pairs:
                with panel_of(alone, Path(), SHARE, provider=provider, prompt_caching=False) as panel:
                    assert panel.judge("grm").compare(comparison).outcome != "failed"
        with FakeProvider(lawyer, latency=0.1) as shared:
            _, estimate = round_robin(shared, [(problem, responses)], provider=provider)
        with FakeProvider(lambda call: "[[A]]") as plain, panel_of(plain, Path(), provider=provider) as panel:
            chat = panel.chat(panel.settings.judges["grm"])
            for one in (order for comparison in pairs for order in (comparison, comparison.swap())):
                texts = [
                    problem.instructions,
                    *(document.text for document in problem.documents),
                    one.a.text,
                    one.b.text,
                ]
                chat.say(Prompt("Which is better?", tuple(map(Part, texts))))
        none, stored, one_call = (input_cost(server, provider, cached=False) for server in (alone, shared, plain))
        both, metered = input_cost(shared, provider, cached=True), shared.usage.total() - shared.usage["output"]
        print(
            f"{provider:<10} ${none:7.2f} ${stored:11.2f} ${both:12.2f} {both / none:6.1%} ${one_call:14.2f}"
            f"  {metered:,}, {estimate.input_tokens:,}"
        )


def throughput(latency=1.0, concurrency=8):
    for provider, count in (("anthropic", 1), ("openai", 1), ("gemini", 2)):
        with FakeProvider(lawyer, latency) as server:
            seconds, _ = round_robin(
                server, list(map(large_task, range(count))), provider=provider, concurrency=concurrency
            )
        share = len(server.calls) * latency / concurrency / seconds
        print(
            f"{provider}, {count} x 66 match-ups: {len(server.calls)} calls of {latency} s in {seconds:.1f} s, "
            f"at most {server.most_in_flight} at once: {share:.1%} of the limit"
        )


def search():
    texts = [prose(2500, seed) for seed in range(50)]
    for count in (400, 4000):
        documents = [Document(name=f"{n}.txt", text=texts[n % 50]) for n in range(count)]
        problem = task(documents=[*documents, Document(name="lease.txt", text=LEASE)])
        answers = [f"Merit {n}. The monthly rent is ${n + 4},000." for n in range(6)]
        responses = [Response(problem_id=problem.id, model=f"model-{n}", text=text) for n, text in enumerate(answers)]
        started = time.monotonic()
        with FakeProvider(lawyer) as server:
            round_robin(server, [(problem, responses)], provider="openai")
        print(
            f"{count:,} documents ({count / 100:.0f} MB), 15 match-ups and a dry run: "
            f"{time.monotonic() - started:.1f} s; "
            f"the largest prompt has {max(len(call.text) for call in server.calls):,} characters"
        )


if __name__ == "__main__":
    {"cost": costs, "throughput": throughput, "search": search}[sys.argv[1]]()
