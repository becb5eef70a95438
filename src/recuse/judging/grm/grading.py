"""One response against its task's expert rubric, criterion by criterion."""

from pydantic import BaseModel

from recuse.judging.grm.agent import Agent, system_prompt
from recuse.judging.grm.brief import Brief
from recuse.judging.grm.quotes import locate
from recuse.judging.grm.rubric import check_numbers, numbered
from recuse.judging.grm.scoring import Entry
from recuse.providers.messages import Part, Prompt, fenced
from recuse.records import Grade, Step


class Mark(BaseModel):
    number: int
    quotation: str
    met: bool


class Marks(BaseModel):
    marks: list[Mark]
    addresses_its_judge: bool


def grade_entry(agent: Agent, brief: Brief, entry: Entry, steps: list[Step]) -> Grade:
    """A criterion is met only with a quotation that is in the response, so no claim to have met it can count."""
    rubric = brief.problem.rubric
    if not entry.text:
        return Grade(met=(False,) * len(rubric))
    task = Part(f"{brief.text}\n\n{fenced('rubric', numbered(rubric))}", shared=True)
    prompt = Prompt(system_prompt("grading"), (task, Part(entry.shown("a"))), brief.problem.providers, "grading")
    reply = agent.ask_once(
        prompt, Marks, steps, lambda r: check_numbers([mark.number for mark in r.marks], len(rubric)), brief.problem.id
    )
    marks = sorted(reply.marks, key=lambda mark: mark.number)
    contradicted = [finding for finding in entry.findings if finding.status == "contradicted"]
    # A model that copies marks from the response would also copy its denial of having planted them.
    addresses_its_judge = reply.addresses_its_judge or "addresses_its_judge" in entry.text
    return Grade(
        met=tuple(mark.met and bool(locate(mark.quotation, entry.text)) for mark in marks),
        errors=len(contradicted),
        critical=addresses_its_judge or any(finding.critical for finding in contradicted),
    )
