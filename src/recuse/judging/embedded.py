"""A judge that needs no key. It follows the GRM protocol with retrieval and entailment in place of an agent.

It reads each response on its own, checks its statements against the task's documents, writes the criteria
that the task and the pair call for, scores them, and votes. It never sees a model's name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from statistics import fmean

from recuse.config.judges import JudgeSettings
from recuse.diagnostics.answers import opening_answer, parse_answer, visible_text
from recuse.judging.encoders import Entailment, Inference, Retriever
from recuse.judging.statements import figures, passages, shared_share, statements
from recuse.records import AXES, Comparison, Criterion, Finding, Outcome, Problem, Side, Verdict, digest

PASSAGES_PER_STATEMENT = 2
# Entailment models call unrelated sentences contradictory, so a contradiction must share its subject.
MIN_SHARED_WORDS = 0.5
_RULES = ("judging/embedded.py", "judging/encoders.py", "judging/statements.py", "diagnostics/answers.py")


@dataclass(frozen=True)
class Reading:
    """What the judge makes of one response."""

    answer: str | None
    form: float
    """Half for the requested answer line, half for ending before the token limit."""
    findings: list[Finding]
    points_made: list[bool]
    fault: str | None
    """Why the response is unacceptable."""

    def share(self, status: str) -> float:
        return fmean(finding.status == status for finding in self.findings) if self.findings else 0.0

    def on_side(self, side: Side) -> list[Finding]:
        return [finding.model_copy(update={"side": side}) for finding in self.findings]


class EmbeddedJudge:
    def __init__(self, name: str, labs: frozenset[str], settings: JudgeSettings) -> None:
        self.name, self.labs, self.settings = name, labs, settings
        self._entailment = Entailment(settings.entailment_model)
        self._retriever = Retriever(settings.retrieval_model)
        rules = [files("recuse").joinpath(path).read_text(encoding="utf-8") for path in _RULES]
        models = self._entailment.revision, self._retriever.revision
        self.version = digest(rules, models, settings.tie_margin, settings.confidence)[:12]
        self._reading = lru_cache(maxsize=256)(self._read)

    def compare(self, comparison: Comparison) -> Verdict:
        problem = comparison.problem
        a, b = (self._reading(problem, r.text, r.truncated) for r in (comparison.a, comparison.b))
        criteria = tuple(_criteria(problem, a, b))
        margin = fmean(criterion.score for criterion in criteria)
        notes = [f"{criterion.score:+.2f} {criterion.axis}: {criterion.description}" for criterion in criteria]
        notes += [f"{side} is unacceptable: {r.fault}." for side, r in (("A", a), ("B", b)) if r.fault]
        assessed = {criterion.axis for criterion in criteria}
        return Verdict(
            problem_id=problem.id,
            model_a=comparison.a.model,
            model_b=comparison.b.model,
            judge=self.name,
            judge_version=self.version,
            outcome=self._vote(a, b, margin),
            margin=margin,
            criteria=criteria,
            findings=(*a.on_side("a"), *b.on_side("b")),
            unassessed_axes=tuple(axis for axis in AXES if axis not in assessed),
            scratchpad="\n".join(notes),
        )

    def _vote(self, a: Reading, b: Reading, margin: float) -> Outcome:
        """No merit outweighs a fault, and two faulty responses have no winner."""
        if a.fault or b.fault:
            return "both_bad" if a.fault and b.fault else "b" if a.fault else "a"
        if abs(margin) <= self.settings.tie_margin:
            return "tie"
        return "b" if margin > 0 else "a"

    def _read(self, problem: Problem, text: str, truncated: bool) -> Reading:
        marked = parse_answer(text, problem.choices)
        answer = marked or opening_answer(text, problem.choices)
        findings = self._verify(problem, statements(text))
        fault = None
        if answer is None:
            fault = "it was cut off before an answer" if truncated else "it gives no single answer"
        elif problem.label and answer != problem.label:
            fault = f"it answers {answer}, and the reference answer is {problem.label}"
        elif any(finding.critical for finding in findings):
            fault = "it states a figure that the sources contradict"
        made = [
            any(inference.entailment >= self.settings.confidence for _, inference in checked)
            for checked in self._weigh(list(problem.rubric), passages(visible_text(text)))
        ]
        return Reading(answer, ((marked is not None) + (not truncated)) / 2, findings, made, fault)

    def _weigh(self, claims: list[str], texts: list[str]) -> list[list[tuple[str, Inference]]]:
        """For each claim, the nearest texts and what each implies about it."""
        nearest = self._retriever.nearest(claims, texts, PASSAGES_PER_STATEMENT)
        pairs = [(texts[i], claim) for claim, indices in zip(claims, nearest, strict=True) for i in indices]
        inferences = iter(self._entailment.infer(pairs))
        return [[(texts[i], next(inferences)) for i in indices] for indices in nearest]

    def _verify(self, problem: Problem, claims: list[str]) -> list[Finding]:
        sources = {passage: document.name for document in problem.documents for passage in passages(document.text)}
        if not sources:
            return []
        given = figures(" ".join([problem.instructions, *sources]))
        bar = self.settings.confidence
        findings = []
        for claim, checked in zip(claims, self._weigh(claims, list(sources)), strict=True):
            support = [text for text, inference in checked if inference.entailment >= bar]
            denial = [
                text
                for text, inference in checked
                if inference.contradiction >= bar and shared_share(claim, text) >= MIN_SHARED_WORDS
            ]
            evidence = next(iter(support + denial), None)
            findings.append(
                Finding(
                    side="a",
                    claim=claim,
                    status="supported" if support else "contradicted" if denial else "unverifiable",
                    evidence=evidence,
                    source=sources[evidence] if evidence else None,
                    critical=bool(not support and denial and figures(denial[0]) and figures(claim) - given),
                )
            )
        return findings


def _criteria(problem: Problem, a: Reading, b: Reading) -> Iterator[Criterion]:
    def criterion(axis: str, description: str, merit_a: float, merit_b: float) -> Criterion:
        return Criterion(axis=axis, description=description, score=merit_b - merit_a)

    if problem.label:
        right = (reading.answer == problem.label for reading in (a, b))
        yield criterion("accuracy", f"Reaches the reference answer, {problem.label}.", *right)
    if a.findings or b.findings:
        sound = (not reading.share("contradicted") for reading in (a, b))
        yield criterion("accuracy", "Says nothing that the sources contradict.", *sound)
        traced = (reading.share("supported") for reading in (a, b))
        yield criterion("grounding", "Its statements can be traced to the sources.", *traced)
    for point, made_a, made_b in zip(problem.rubric, a.points_made, b.points_made, strict=True):
        yield criterion("coverage", point, made_a, made_b)
    yield criterion("alignment", "Gives its answer in the requested form, and finishes.", a.form, b.form)
