"""A verdict as text that a lawyer can follow."""

import re
import textwrap
from collections import Counter, defaultdict
from statistics import fmean

from recuse.records import Criterion, Finding, Verdict

WIDTH = 100
MAX_POINTS = 6
MAX_QUOTATION = 300
_HEADLINES = {
    "a": "A is better.",
    "b": "B is better.",
    "tie": "Neither is better.",
    "both_bad": "Neither is acceptable.",
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def describe(verdict: Verdict, *, full: bool = False) -> str:
    sections = [
        _opening(verdict),
        ["Why", *(_wrapped(line, "  ") for line in verdict.reasons.splitlines() if line.strip())],
        *(_errors(verdict, critical) for critical in (True, False)),
        _axes(verdict),
        *(_points(verdict, side, sign, full) for side, sign in (("A", -1), ("B", 1))),
        ["Even", *(_point(criterion) for criterion in verdict.criteria if full and not criterion.score)],
        _facts(verdict, full),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if len(lines) > 1)


def dollars(cost: float | None) -> str:
    return "an unknown cost" if cost is None else f"${cost:,.2f}"


def _wrapped(text: str, first: str = "") -> str:
    """What a model or a document wrote cannot move the terminal's cursor, or start a line of its own."""
    plain = " ".join(_CONTROLS.sub(" ", text).split())
    return textwrap.fill(plain, WIDTH, initial_indent=first, subsequent_indent=" " * len(first))


def _opening(verdict: Verdict) -> list[str]:
    lines = [_wrapped(verdict.model_a, "A: "), _wrapped(verdict.model_b, "B: "), "", _HEADLINES[verdict.outcome]]
    margin = verdict.margin or 0.0
    lines.append(f"Margin {margin:+.2f} over {len(verdict.criteria)} criteria (-1 wholly favours A, +1 wholly B).")
    if verdict.outcome in ("a", "b") and margin * (1 if verdict.outcome == "b" else -1) <= 0:
        lines.append("The other response is unacceptable, which no merit outweighs.")
    if verdict.flipped:
        lines.append("The judge named different winners when the order was reversed.")
    orders = " in both orders" if verdict.both_orders else ""
    return [*lines, _wrapped(f"Judged by {verdict.judge}{orders}, for {dollars(verdict.cost_usd)}.")]


def _errors(verdict: Verdict, critical: bool) -> list[str]:
    errors = [f for f in verdict.findings if f.status == "contradicted" and f.critical == critical]
    return ["Critical errors" if critical else "Lesser errors", *map(_finding, errors)]


def _finding(finding: Finding) -> str:
    claim, evidence = (textwrap.shorten(text or "", MAX_QUOTATION) for text in (finding.claim, finding.evidence))
    lines = [
        f'{finding.side.upper()} says: "{claim}"',
        evidence and f'{finding.source} says: "{evidence}"',
        finding.note,
    ]
    return "\n".join(_wrapped(line, "    " if number else "  - ") for number, line in enumerate(lines) if line)


def _axes(verdict: Verdict) -> list[str]:
    scores = defaultdict(list)
    for criterion in verdict.criteria:
        scores[criterion.axis].append(criterion.score)
    lines = ["By axis"]
    for axis, values in scores.items():
        for_a, for_b = sum(value < 0 for value in values), sum(value > 0 for value in values)
        lines.append(f"  {axis:<11}{fmean(values):+.2f}  A leads on {for_a}, B on {for_b}, of {len(values)}")
    return lines + [f"  Not assessed: {', '.join(verdict.unassessed_axes)}"] * bool(verdict.unassessed_axes)


def _points(verdict: Verdict, side: str, sign: int, full: bool) -> list[str]:
    won = sorted((c for c in verdict.criteria if c.score * sign > 0), key=lambda c: -abs(c.score))
    listed = won if full else won[:MAX_POINTS]
    more = [f"  and {len(won) - len(listed)} more (--full shows all)"] if len(won) > len(listed) else []
    return [f"Where {side} is better", *map(_point, listed), *more]


def _point(criterion: Criterion) -> str:
    title = _wrapped(f"{criterion.description.partition(chr(10))[0]} ({criterion.axis})", f"  {criterion.score:+.2f} ")
    return "\n".join(filter(None, [title, _wrapped(criterion.note, " " * 8)]))


def _facts(verdict: Verdict, full: bool) -> list[str]:
    if not verdict.findings:
        return ["Fact-check", "  No claim was checked against a source."]
    lines = ["Fact-check of statements and citations"]
    for side in "ab":
        counts = Counter(finding.status for finding in verdict.findings if finding.side == side)
        tally = ", ".join(f"{counts[status]} {status}" for status in ("supported", "contradicted", "unverifiable"))
        lines.append(f"  {side.upper()}: {tally}")
    for status in ("supported", "unverifiable") if full else ():
        listed = [_finding(finding) for finding in verdict.findings if finding.status == status]
        lines += [f"  {status.capitalize()}:", *listed] if listed else []
    return lines
