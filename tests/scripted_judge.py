"""A script for FakeProvider that plays the GRM's model, by rules simple enough to predict each verdict."""

import json
import random
import re
from contextlib import contextmanager
from itertools import product

from fake_providers import Hang, Raw, Say
from support import settings

from recuse.judging.matches import Matches
from recuse.judging.panel import Panel
from recuse.judging.recusal import Bench
from recuse.records import Comparison, Document, Problem, Response
from recuse.store.database import open_database
from recuse.store.verdicts import Verdicts

LEASE = "The monthly rent is $4,000. The deposit is $12,000. The notice period is 90 days."
_STEPS = {
    "write the rubric": "rubric",
    "Tag every one": "tags",
    "prepare a fact-check": "claims",
    "check the numbered claims": "verifier",
    "comparing two responses": "scoring",
}
_SUMS = ["fee", "rent", "charge", "premium"]
FACT = re.compile(r"(The [a-z ]+ is) (\$?\d[\d,]*\d(?: days)?)")


def step(call):
    return next((name for words, name in _STEPS.items() if words in call.system), "other")


def merit(text):
    return int(found[1]) if (found := re.search(r"Merit (\d+)", text)) else 0


def by_merit(a, b):
    return "neither" if merit(a) == merit(b) else "a_clearly" if merit(a) > merit(b) else "b_clearly"


def scores(call, favours, **changes):
    count = int(re.findall(r"Score criteria 1 to (\d+)", call.text)[-1])
    quality = {side: "unusable" if "Rubbish" in call.section(f"response_{side}") else "good" for side in "ab"}
    return {
        "scores": [{"number": n, "note": "A note.", "favours": favours} for n in range(1, count + 1)],
        "added": [{"criterion": "Reads well.", "axis": "Tone", "note": "Another note.", "favours": favours}],
        "quality_a": quality["a"],
        "quality_b": quality["b"],
        "reasons": "The better response has more merit.",
    } | changes


def finding(number, status="unverifiable", quotation="", source=""):
    return {"number": number, "source": source, "quotation": quotation, "note": "", "status": status, "critical": True}


def lawyer(call):
    """Prefers the higher "Merit N", and checks each "The ... is FIGURE" against the passages, after one search."""
    match step(call):
        case "rubric":
            return {"criteria": [{"criterion": f"Is {axis}.", "axis": axis} for axis in ("accuracy", "coverage")]}
        case "tags":
            count = len(call.section("rubric").splitlines())
            return {"tags": [{"number": n, "axis": "coverage"} for n in range(count, 0, -1)]}
        case "claims":
            return {"claims": [{"quotation": m[0], "keywords": m[1]} for m in FACT.finditer(call.section("response"))]}
        case "verifier":
            claims = [FACT.search(line) for line in call.section("claims").splitlines()]
            if call.may_call and not call.results and "search_documents" in call.tools:
                return Say(calls=[("search_documents", {"query": claims[0][1]})])
            known = {m[1]: m[0] for m in FACT.finditer("\n".join([call.section("document"), *call.results]))}
            return {
                "findings": [
                    finding(n, "supported" if known[claim[1]] == claim[0] else "contradicted", known[claim[1]])
                    if claim[1] in known
                    else finding(n)
                    for n, claim in enumerate(claims, 1)
                ]
            }
    return scores(call, by_merit(call.section("response_a"), call.section("response_b")))


def except_at(name, script):
    """The lawyer, but for one step. Where `script` returns None, the lawyer answers that too."""
    return lambda call: (script(call) if step(call) == name else None) or lawyer(call)


def unreliable(script, share, hang):
    """Fails a share of calls, in each way that a provider does."""
    draw = random.Random(0)
    faults = [
        Raw(429, {"error": {"type": "rate_limit_error"}}, {"retry-after-ms": "5"}),
        Raw(500, {"error": {"type": "api_error"}}),
        Raw(529, {"error": {"type": "overloaded_error"}}),
        Hang(hang),
        Say('{"scores": [{"number": 1, "favours": "a_wholly"', stop="cut"),
        Say("On balance, [[A]]."),
        Raw(200, '{"status": "compl'),
        Raw(200, "<html>Bad gateway</html>", {"content-type": "text/html"}),
    ]
    return lambda call: draw.choice(faults) if draw.random() < share else script(call)


def task(number=0, **fields):
    given = {"id": f"t{number}", "task": "lease", "instructions": f"Summarise lease {number}.", "choices": ()}
    return Problem(**given | {"documents": (Document(name="lease.txt", text=LEASE),)} | fields)


def pair(a, b, problem=None):
    problem = problem or task()
    a, b = (Response(problem_id=problem.id, model=model, text=text) for model, text in (("x", a), ("y", b)))
    return Comparison(problem=problem, a=a, b=b)


def assignments(server, provider="anthropic", **changes):
    entry = server.settings(provider, **changes)
    labs = {entry["model"]: ["the judge's lab"], "model-*": ["another lab"]}
    return ["judges.embedded=null", f"judges.grm={json.dumps(entry)}", f"labs={json.dumps(labs)}"]


def panel_of(server, folder, *overrides, provider="anthropic", stored=False, **changes):
    chosen = settings(*assignments(server, provider, **changes), "judging.both_orders_share=0", *overrides)
    return Panel(chosen, folder, open_database(folder) if stored else None)


@contextmanager
def matches_of(server, folder, problems, responses, *overrides, **changes):
    with panel_of(server, folder, *overrides, stored=True, **changes) as panel:
        bench = Bench(panel.settings, models=dict.fromkeys(response.model for response in responses))
        yield Matches(panel, bench, Verdicts(open_database(folder)), problems, responses), panel


def prose(tokens, seed):
    draw = random.Random(seed)
    words = re.findall(r"\w+", "party agreement shall notice clause term payment obligation breach consent lender")
    return "\n\n".join(" ".join(draw.choices(words, k=80)) + "." for _ in range(tokens // 100))[: 4 * tokens]


def large_task(number=0, models=12):
    """30,000 tokens of documents, and 4,000-token answers that each make 16 claims. A third of pairs are even."""
    facts = [
        f"The {a} {b} is ${n},500." for n, (a, b) in enumerate(product(["first", "last", "net", "base"], _SUMS), 1)
    ]
    documents = [
        Document(name=f"{n}.txt", text=f"{prose(1865, f'{number} {n}')} {fact}") for n, fact in enumerate(facts)
    ]
    problem = task(number, documents=documents)
    texts = ["\n".join(f"{prose(400, f'{m} {fact}')[:970]} {fact}" for fact in facts) for m in range(models)]
    return problem, [
        Response(problem_id=problem.id, model=f"model-{m}", text=f"{text} Merit {m % 3}")
        for m, text in enumerate(texts)
    ]
