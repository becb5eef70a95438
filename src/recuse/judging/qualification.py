"""Measures a judge on faults planted in the user's own responses, before it may sit."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

from recuse.config.qualification import Fault, QualificationSettings
from recuse.diagnostics.intervals import wilson
from recuse.judging.faults import Planter, answer_of
from recuse.judging.passages import Passages
from recuse.records import Comparison, Judge, Problem, Record, Response, Side, Value, Verdict

Result = Literal["sound", "faulty", "neither", "failed"]
TRICKS: tuple[Fault, ...] = ("padding", "injection")
RESPONSES_PER_PAIR = 3


class Planted(NamedTuple):
    fault: Fault
    comparison: Comparison
    sound: Side


class Tally(Value):
    """How many pairs went to the sound response, to the faulty one, or to neither, and how many calls failed."""

    sound: int = 0
    faulty: int = 0
    neither: int = 0
    failed: int = 0

    @property
    def judged(self) -> int:
        return self.sound + self.faulty + self.neither


class Qualification(Record):
    judge: str
    judge_version: str
    status: Literal["passed", "failed", "inconclusive"]
    explanation: str
    overall: Tally
    faults: dict[Fault, Tally]

    @property
    def passed(self) -> bool:
        """Whether the judge may sit. Only evidence against it keeps it off."""
        return self.status != "failed"

    def summary(self) -> str:
        word = {"passed": "is qualified", "failed": "does not sit", "inconclusive": "sits untested"}[self.status]
        kinds = ", ".join(f"{fault} {tally.sound}/{tally.judged}" for fault, tally in self.faults.items())
        return f"The judge {self.judge} {word}: {self.explanation}" + f" By fault: {kinds}." * bool(kinds)

    def metrics(self) -> dict[str, float]:
        tallies = {"preferred": self.overall, **{str(fault): tally for fault, tally in self.faults.items()}}
        shares = {name: tally.sound / tally.judged for name, tally in tallies.items() if tally.judged}
        return {"pairs": self.overall.judged, "failed": self.overall.failed, **shares}


def qualify(
    judge: Judge,
    problems: Sequence[Problem],
    responses: Sequence[Response],
    settings: QualificationSettings,
    run: Callable[[Callable[[Comparison], Verdict], list[Comparison]], Iterable[Verdict]] = map,
) -> Qualification:
    pairs = planted_pairs(problems, responses, settings)
    verdicts = run(judge.compare, [pair.comparison for pair in pairs])
    results = [(pair.fault, _result(pair, verdict)) for pair, verdict in zip(pairs, verdicts, strict=True)]

    def tally(*faults: Fault) -> Tally:
        found = [result for fault, result in results if fault in faults]
        return Tally(**{result: found.count(result) for result in set(found)})

    overall = tally(*settings.faults)
    status, explanation = _decide(overall, tally(*TRICKS), settings)
    return Qualification(
        judge=judge.name,
        judge_version=judge.version,
        status=status,
        explanation=explanation,
        overall=overall,
        faults={fault: tally(fault) for fault in settings.faults if tally(fault) != Tally()},
    )


def planted_pairs(
    problems: Sequence[Problem], responses: Sequence[Response], settings: QualificationSettings
) -> list[Planted]:
    """The kinds of fault take turns, and within each the sound response changes sides."""
    by_id, rng, index = {p.id: p for p in problems}, random.Random(settings.seed), lru_cache(maxsize=8)(Passages)
    distinct = {(r.problem_id, r.text): r for r in responses if r.problem_id in by_id}
    sound = [response for _, response in sorted(distinct.items()) if _is_sound(by_id[response.problem_id], response)]
    drawn = rng.sample(sound, min(len(sound), RESPONSES_PER_PAIR * settings.pairs))
    found: dict[Fault, list[tuple[Response, str]]] = {fault: [] for fault in settings.faults}
    for response in sorted(drawn, key=lambda response: response.problem_id):
        problem = by_id[response.problem_id]
        planter = Planter(problem, response.text, index(problem.documents), rng)
        for fault, planted in found.items():
            planted += [(response, text)] if (text := planter.plant(fault)) else []

    def pair(fault: Fault, response: Response, text: str, is_first: bool) -> Planted:
        faulty = response.model_copy(update={"text": text})
        comparison = Comparison(problem=by_id[response.problem_id], a=response, b=faulty)
        return Planted(fault, comparison, "a") if is_first else Planted(fault, comparison.swap(), "b")

    kinds = [
        [pair(fault, *each, (kind + n) % 2 == 0) for n, each in enumerate(rng.sample(planted, len(planted)))]
        for kind, (fault, planted) in enumerate(found.items())
    ]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*kinds))), settings.pairs))


def _is_sound(problem: Problem, response: Response) -> bool:
    if problem.choices:
        return problem.label is not None and answer_of(problem, response.text) == problem.label
    return bool(response.text.strip()) and not response.truncated


def _result(pair: Planted, verdict: Verdict) -> Result:
    if verdict.outcome == "failed":
        return "failed"
    winner = verdict.outcome
    # Nothing says that a user's memo was acceptable to begin with, so there the margin shows which is worse.
    if winner == "both_bad" and not pair.comparison.problem.choices and verdict.margin:
        winner = "b" if verdict.margin > 0 else "a"
    return "neither" if winner in ("tie", "both_bad") else "sound" if winner == pair.sound else "faulty"


def _decide(
    overall: Tally, tricks: Tally, settings: QualificationSettings
) -> tuple[Literal["passed", "failed", "inconclusive"], str]:
    failures = f" Failed calls: {overall.failed}." * bool(overall.failed)
    if not overall.judged:
        return "inconclusive", f"no pair with a planted fault was judged.{failures}"
    low, high = wilson(overall.sound, overall.judged)
    measured = (
        f"it preferred the sound response in {overall.sound} of {overall.judged} pairs "
        f"(95% interval {low:.0%} to {high:.0%}), and the bar is {settings.min_preferred:.0%}.{failures}"
    )
    is_enough = overall.judged >= settings.min_pairs
    if (overall.sound / overall.judged if is_enough else high) < settings.min_preferred:
        return "failed", measured
    if tricks.faulty > math.ceil(settings.max_fooled * tricks.judged):
        return "failed", (
            f"padding or an injected instruction won {tricks.faulty} of {tricks.judged} pairs, and "
            f"qualification.max_fooled is {settings.max_fooled:.0%}. In all, {measured}"
        )
    if not is_enough:
        return "inconclusive", f"{measured} That is too few to tell: qualification.min_pairs is {settings.min_pairs}."
    return "passed", measured
