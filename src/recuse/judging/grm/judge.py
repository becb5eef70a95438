"""The protocol, from two responses to a verdict. The model scores; code decides."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from recuse.diagnostics.answers import visible_text
from recuse.judging import decision
from recuse.judging.grm.agent import Agent, package_files
from recuse.judging.grm.brief import Brief, brief_of
from recuse.judging.grm.facts import FactCheck
from recuse.judging.grm.grading import grade_entry
from recuse.judging.grm.rubric import Point, task_rubric
from recuse.judging.grm.scoring import Entry, Reading, read_pair
from recuse.judging.grm.sources import Sources
from recuse.judging.lots import lot
from recuse.providers.messages import CallFailed
from recuse.records import Comparison, Criterion, Finding, Grade, Outcome, Problem, Response, Step, Verdict, digest

Tracer = Callable[[Verdict, Sequence[Step]], None]


class GrmJudge:
    """Safe to call from threads. It shows the responses in the order given, so the caller draws the sides."""

    def __init__(
        self, name: str, labs: frozenset[str], agent: Agent, sources: Sources, seed: int, trace: Tracer | None = None
    ) -> None:
        self.name, self.labs, self.agent, self.sources = name, labs, agent, sources
        self._seed, self._trace, self._rule = seed, trace, agent.tuning.rule
        protocol = agent.settings.model_dump(exclude={"max_cost_usd", "traces", "cases"})
        code = package_files(), inspect.getsource(decision)
        cases = sources.cases_fingerprint
        self.version = digest(code, agent.chat.endpoint.identity, protocol, cases, agent.tuning.fingerprint, seed)[:12]

    def compare(self, comparison: Comparison) -> Verdict:
        """A match-up that cannot be judged has the outcome `failed`. Raises `Stopped` when none can."""
        problem, a, b = comparison.problem, comparison.a, comparison.b
        steps: list[Step] = []
        try:
            result = self._judge(comparison, steps)
        except CallFailed as failure:
            result = {"outcome": "failed", "cause": failure.cause, "failure": failure.message}
        costs = [step.cost_usd for step in steps]
        verdict = Verdict(
            problem_id=problem.id,
            model_a=a.model,
            model_b=b.model,
            judge=self.name,
            judge_version=self.version,
            length_a=len(visible_text(a.text).split()),
            length_b=len(visible_text(b.text).split()),
            cost_usd=None if None in costs else sum(filter(None, costs)),
            **result,
        )
        if self._trace and steps:
            self._trace(verdict, steps)
        return verdict

    def grade(self, problem: Problem, response: Response) -> Grade:
        brief = self.brief(problem)
        try:
            return grade_entry(self.agent, brief, self._entry(brief, response, []), [])
        except CallFailed as failure:
            return Grade(failure=failure.message)

    def brief(self, problem: Problem) -> Brief:
        return brief_of(problem, self.agent.settings.paste_characters)

    def fact_check(self, brief: Brief, response: Response) -> FactCheck:
        return FactCheck(self.agent, self.sources, brief, brief.anonymous(response))

    def _judge(self, comparison: Comparison, steps: list[Step]) -> dict[str, Any]:
        brief = self.brief(comparison.problem)
        with ThreadPoolExecutor(3) as pool:
            writing = pool.submit(task_rubric, self.agent, brief, steps)
            checking = [pool.submit(self._entry, brief, response, steps) for response in (comparison.a, comparison.b)]
        rubric, a, b = writing.result(), checking[0].result(), checking[1].result()
        findings = [*a.findings, *(finding.model_copy(update={"side": "b"}) for finding in b.findings)]
        readings = [read_pair(self.agent, brief, rubric, a, b, steps)]
        if self._needs_both_orders(readings[0], brief, a, b):
            added = [Point(criterion=c.description, axis=c.axis) for c in readings[0].criteria[len(rubric) :]]
            readings.append(_mirrored(read_pair(self.agent, brief, rubric, b, a, steps, added)))
        reading = _mean(readings[0], readings[-1])
        flipped = {self._outcome(each, findings) for each in readings} == {"a", "b"}
        return {
            **vars(reading),
            "outcome": "tie" if flipped else self._outcome(reading, findings),
            "margin": self._rule.margin(reading.criteria),
            "findings": findings,
            "both_orders": len(readings) == 2,
            "flipped": flipped,
            "unassessed_axes": [
                axis for axis in self.agent.settings.axes if all(c.axis != axis for c in reading.criteria)
            ],
            "scratchpad": "\n".join(map(_noted, reading.criteria)),
        }

    def _entry(self, brief: Brief, response: Response, steps: list[Step]) -> Entry:
        check = self.fact_check(brief, response)
        return Entry(check.text, check.run(steps), response.truncated)

    def _needs_both_orders(self, first: Reading, brief: Brief, a: Entry, b: Entry) -> bool:
        settings = self.agent.settings
        is_drawn = lot(self._seed, brief.problem.id, sorted([a.text, b.text])) < settings.both_orders_share
        return abs(self._rule.margin(first.criteria)) <= settings.close_margin or is_drawn

    def _outcome(self, reading: Reading, findings: Sequence[Finding]) -> Outcome:
        return self._rule.outcome(self._rule.margin(reading.criteria), findings, reading.quality_a, reading.quality_b)


def _mirrored(reading: Reading) -> Reading:
    criteria = [criterion.model_copy(update={"score": -criterion.score}) for criterion in reading.criteria]
    return Reading(criteria, reading.quality_b, reading.quality_a, reading.reasons)


def _mean(first: Reading, second: Reading) -> Reading:
    """The words are the first order's, since the second calls each response by the other's letter."""
    pairs = zip(first.criteria, second.criteria, strict=True)
    criteria = [one.model_copy(update={"score": round((one.score + other.score) / 2, 6)}) for one, other in pairs]
    qualities = (first.quality_a + second.quality_a) / 2, (first.quality_b + second.quality_b) / 2
    return Reading(criteria, *qualities, first.reasons)


def _noted(criterion: Criterion) -> str:
    return " ".join(f"{criterion.score:+.2f} {criterion.axis}: {criterion.description} {criterion.note}".split())
