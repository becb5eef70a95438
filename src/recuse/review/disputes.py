"""Pairs of opinions that differ on one match-up."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from recuse.records import Outcome, Value, digest
from recuse.store.reviewers import Mode
from recuse.store.reviews import Reviewed
from recuse.store.sortings import Sorting


class Opinion(Value):
    rater: str
    models: tuple[str, str]
    """A and B as this rater saw them."""
    outcome: Outcome
    reasons: str


class Dispute(Value):
    mode: Mode
    """Blind: two lawyers. Assisted: a lawyer and the judge."""
    matchup: str
    task: str
    opinions: tuple[Opinion, Opinion]
    sorting: Sorting | None = None

    @property
    def key(self) -> str:
        return digest(sorted(opinion.reasons for opinion in self.opinions))


def blind_panels(reviews: Sequence[Reviewed]) -> list[list[Reviewed]]:
    panels = defaultdict(list)
    for reviewed in reviews:
        if reviewed.mode == "blind":
            panels[reviewed.matchup].append(reviewed)
    return list(panels.values())


def find_disputes(reviews: Sequence[Reviewed]) -> list[Dispute]:
    disputes = []
    for panel in blind_panels(reviews):
        for one, other in combinations(panel, 2):
            if _result(one) != _result(other):
                disputes.append(_dispute(one, _opinion(other)))
    for reviewed in reviews:
        if reviewed.mode == "assisted" and reviewed.outcome != (verdict := reviewed.verdict).outcome:
            reasons = verdict.reasons or verdict.scratchpad
            judged = Opinion(rater=verdict.judge, models=reviewed.models, outcome=verdict.outcome, reasons=reasons)
            disputes.append(_dispute(reviewed, judged))
    return disputes


def _result(reviewed: Reviewed) -> object:
    return {"a": reviewed.verdict.model_a, "b": reviewed.verdict.model_b}.get(reviewed.outcome, (reviewed.outcome,))


def _opinion(reviewed: Reviewed) -> Opinion:
    reasons = reviewed.answers.reasons
    return Opinion(rater=reviewed.reviewer, models=reviewed.models, outcome=reviewed.choice, reasons=reasons)


def _dispute(reviewed: Reviewed, other: Opinion) -> Dispute:
    return Dispute(
        mode=reviewed.mode,
        matchup=reviewed.matchup,
        task=reviewed.verdict.problem_id,
        opinions=(_opinion(reviewed), other),
    )
