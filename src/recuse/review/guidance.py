"""Drafts an API judge's guidance and worked examples from lawyers' corrections."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from pydantic import BaseModel

from recuse.judging.tuning import Example, Tuning
from recuse.providers.chat import Chat
from recuse.providers.messages import Part, Prompt, fenced
from recuse.records import Comparison
from recuse.review.masking import Mask
from recuse.store.reviews import Reviewed

MAX_CORRECTIONS = 60
EXCERPT = 1_200


class _Advice(BaseModel):
    axis: str
    guidance: str


class _Draft(BaseModel):
    advice: list[_Advice]
    examples: list[int]


def is_correction(reviewed: Reviewed) -> bool:
    answers = reviewed.answers
    rejects = False in (answers.criteria_accepted, answers.reasoning_accepted)
    changes = answers.scores or answers.critical or answers.added or answers.errors
    return bool(reviewed.outcome != reviewed.verdict.outcome or rejects or changes)


def draft_guidance(
    chat: Chat,
    corrections: Sequence[tuple[Reviewed, Comparison]],
    present: Tuning,
    axes: Mapping[str, str],
    max_examples: int,
) -> Tuning:
    """Each comparison has A and B as its reviewer saw them, and may be sent to this judge."""

    def check(draft: _Draft) -> None:
        if unknown := {advice.axis for advice in draft.advice} - set(axes):
            raise ValueError(f"there is no axis {', '.join(sorted(unknown))}")
        if not all(1 <= number <= len(corrections) for number in draft.examples):
            raise ValueError(f"the corrections are numbered from 1 to {len(corrections)}")

    parts = [
        fenced("axes", "\n".join(f"{axis}: {question}" for axis, question in axes.items())),
        fenced("present_guidance", "\n".join(f"{axis}: {text}" for axis, text in present.guidance.items())),
    ]
    for number, (reviewed, comparison) in enumerate(corrections, 1):
        told = Mask(comparison)("\n".join(_told(reviewed, comparison)))
        parts.append(fenced("correction", f"Number {number}\n{told}"))
    system = files("recuse.review").joinpath("prompts/guidance.md").read_text(encoding="utf-8")
    draft = chat.ask(Prompt(system, tuple(map(Part, parts)), name="guidance"), _Draft, check=check)
    guidance = {advice.axis: advice.guidance.strip() for advice in draft.advice if advice.guidance.strip()}
    chosen = [corrections[number - 1] for number in dict.fromkeys(draft.examples)]
    examples = [_example(*each) for each in chosen if each[0].answers.reasons.strip()]
    return Tuning(
        rule=present.rule,
        guidance=present.guidance | guidance,
        examples=tuple(dict.fromkeys([*examples, *present.examples]))[:max_examples],
    )


def _told(reviewed: Reviewed, comparison: Comparison) -> Iterator[str]:
    verdict, answers = reviewed.verdict, reviewed.answers
    yield f"Task: {comparison.problem.instructions[:EXCERPT]}"
    if reviewed.swapped:
        yield "The lawyer saw the responses in the other order: the lawyer's A is the judge's B."
    yield f"The judge chose {verdict.outcome}: {verdict.reasons[:EXCERPT]}"
    yield f"The lawyer chose {answers.outcome}: {answers.reasons[: 2 * EXCERPT]}"
    for position, score in answers.scores.items():
        criterion = verdict.criteria[position]
        change = "struck it out" if score is None else f"changed {criterion.score:+.2f} to {score:+.2f}"
        yield f"On the {criterion.axis} criterion {criterion.description!r}, the lawyer {change}."
    for added in answers.added:
        yield f"The lawyer added the {added.axis} criterion {added.description!r}, scored {added.score:+.2f}."
    for position, critical in answers.critical.items():
        claim = verdict.findings[position].claim
        yield f"The lawyer said that {claim!r} is {'' if critical else 'not '}a critical error."
    for error in answers.errors:
        yield f"The lawyer marked a critical error in {error.side}: {error.quote!r}. {error.note}"


def _example(reviewed: Reviewed, comparison: Comparison) -> Example:
    mask, answers = Mask(comparison), reviewed.answers

    def excerpt(side: str, text: str) -> str:
        """From just before the error that the lawyer marked, if there is one."""
        marked = next((text.find(error.quote[:40]) for error in answers.errors if error.side == side), 0)
        start = max(0, marked - EXCERPT // 4)
        return mask(text[start : start + EXCERPT])

    return Example(
        task=comparison.problem.instructions[:EXCERPT],
        a=excerpt("a", comparison.a.text),
        b=excerpt("b", comparison.b.text),
        outcome=reviewed.choice,
        reasons=answers.reasons[:EXCERPT],
        providers=comparison.problem.providers,
    )
