"""Sorts disagreements by their written reasons: on different evidence, or on the same evidence weighed otherwise."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

from pydantic import BaseModel

from recuse.config.judges import GrmJudgeSettings
from recuse.data.permissions import Permissions
from recuse.errors import BadInput
from recuse.judging.panel import Panel
from recuse.judging.workers import Job, run_jobs
from recuse.providers.messages import CallFailed, Part, Prompt, fenced, permits
from recuse.review.disputes import Dispute, find_disputes
from recuse.review.site import Site
from recuse.store.database import PAGE_ROWS
from recuse.store.matchups import load_matchup
from recuse.store.reviews import read_reviews
from recuse.store.sortings import Kind, Sorting, put_sortings, read_sortings

logger = logging.getLogger(__name__)

SAME_EVIDENCE = 0.3
"""The cosine similarity at which two points are taken to be about the same thing."""
# Words that any reason uses, whatever its evidence.
_VOTING = re.compile(r"\b(?:[AB](?:['’]s)?|(?i:responses?|both|better|worse|best|prefer\w*|wins?|tie|overall))\b")  # noqa: RUF001
_MIN_WORDS = 3


class _Answer(BaseModel):
    explanation: str
    kind: Kind


def sort_disagreements(site: Site, judge: str | None = None) -> dict[str, int]:
    """Without an API judge, a small local model sorts those that have no label. A judge replaces others' labels."""
    done = read_sortings(site.database)
    disputes = {dispute.key: dispute for dispute in find_disputes(read_reviews(site.database))}
    if judge is None:
        waiting = [dispute for key, dispute in disputes.items() if key not in done]
        for start in range(0, len(waiting), PAGE_ROWS):
            batch = waiting[start : start + PAGE_ROWS]
            pairs = [(dispute.opinions[0].reasons, dispute.opinions[1].reasons) for dispute in batch]
            sortings = by_similarity(pairs, site.settings.review.sorting_model)
            put_sortings(site.database, dict(zip((dispute.key for dispute in batch), sortings, strict=True)))
        return {"sorted": len(waiting), "left": 0}
    if not isinstance(endpoint := site.settings.judges[judge], GrmJudgeSettings):
        raise BadInput(f"{judge} is not an API judge. Leave out --judge to sort with review.sorting_model.")
    waiting = [
        dispute for key, dispute in disputes.items() if key not in done or done[key].labelled_by != endpoint.model
    ]
    with Panel(site.settings, site.workspace.root) as panel:
        sort = partial(_by_judge, site, Permissions(site.workspace), panel, endpoint)
        jobs = [Job(judge, endpoint.concurrency, sort, dispute) for dispute in waiting]
        labelled = sum(run_jobs("sorting", "pair", jobs, panel.budget))
    return {"sorted": labelled, "left": len(waiting) - labelled}


def _points(reasons: str) -> list[str]:
    sentences = (_VOTING.sub("", sentence).split() for sentence in re.split(r"(?<=[.;!?])\s+|\n", reasons))
    return [" ".join(words) for words in sentences if sum(map(_is_word, words)) >= _MIN_WORDS]


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def by_similarity(pairs: Sequence[tuple[str, str]], model: str) -> list[Sorting]:
    """Two reasons share their evidence when some point of one is near some point of the other."""
    from recuse.judging.encoders import Retriever

    pointed = [(_points(one), _points(other)) for one, other in pairs]
    rows = {point: row for row, point in enumerate(dict.fromkeys(p for one, other in pointed for p in one + other))}
    vectors = Retriever(model).embed(list(rows)) if rows else None

    def kind(one: list[str], other: list[str]) -> Kind:
        if vectors is None or not one or not other:
            return "unclear"
        nearest = (vectors[[rows[point] for point in one]] @ vectors[[rows[point] for point in other]].T).max()
        return "disagreeing" if nearest >= SAME_EVIDENCE else "talking_past"

    return [Sorting(kind=kind(*points), labelled_by=model) for points in pointed]


def _by_judge(site: Site, permissions: Permissions, panel: Panel, endpoint: GrmJudgeSettings, dispute: Dispute) -> bool:
    problem = permissions.restrict(load_matchup(site.database, dispute.matchup, dispute.opinions[0].models[0]).problem)
    if not permits(problem.providers, endpoint.destination):
        logger.warning("Reasons about %s may not be sent to %s.", problem.id, endpoint.destination)
        return False
    system = files("recuse.review").joinpath("prompts/sorting.md").read_text(encoding="utf-8")
    parts = tuple(Part(fenced("reasons", opinion.reasons)) for opinion in dispute.opinions)
    try:
        answer = panel.chat(endpoint).ask(Prompt(system, parts, problem.providers, "sorting"), _Answer)
    except CallFailed as failure:
        logger.warning("A disagreement about %s was not sorted: %s", problem.id, failure)
        return False
    put_sortings(site.database, {dispute.key: Sorting(labelled_by=endpoint.model, **answer.model_dump())})
    return True
