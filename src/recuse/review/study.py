"""What the reviews say of the judges. No figure mixes blind votes with assisted ones, which have seen the verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from recuse.ranking.agreement import Agreement, JudgeEffect
from recuse.ranking.api import agree
from recuse.ranking.estimates import share
from recuse.ranking.results import Ranking
from recuse.records import Preference, Value
from recuse.review.disputes import Dispute, blind_panels, find_disputes
from recuse.review.ratings import judges_ranking, rate
from recuse.review.site import Site
from recuse.store.reviews import Reviewed, read_reviews
from recuse.store.sortings import Sorting, read_sortings

MAX_DISPUTES_SHOWN = 30
_JUDGE = "the judge"


class Rate(Value):
    reviews: int
    share: float | None
    low: float | None
    high: float | None


class Acceptance(Value):
    criteria: Rate
    choice: Rate
    reasoning: Rate
    """These three are of assisted reviews."""
    blind_choice: Rate


class Sorted(Value):
    counts: dict[str, int]
    """By kind, with `unsorted`."""
    labelled_by: list[str]
    latest: list[Dispute]


class Figures(Value):
    reviews: int
    acceptance: Acceptance
    by_judge: dict[str, Acceptance]
    panel: Agreement | None
    """Among blind reviewers."""
    judge_on_panel: JudgeEffect | None
    elo: dict[str, Ranking | None]
    """From `blind` and `assisted` reviews, and from the judges' votes on the same match-ups."""
    disagreements: dict[str, Sorted]
    """By mode. Their kinds are model-labelled."""


class Study(Value):
    sample: Figures
    """Of the random sample, which is the one to quote."""
    all: Figures
    judges_elo: Ranking | None
    """From every verdict."""
    reviewers: dict[str, dict[str, int]]


def build_study(site: Site) -> Study:
    reviews, sortings = read_reviews(site.database), read_sortings(site.database)
    prior_games = site.settings.rating.prior_games
    reviewers: dict[str, Counter[str]] = defaultdict(Counter)
    for reviewed in reviews:
        reviewers[reviewed.reviewer][reviewed.mode] += 1
    return Study(
        sample=_figures([reviewed for reviewed in reviews if reviewed.sampled], sortings, prior_games),
        all=_figures(reviews, sortings, prior_games),
        judges_elo=judges_ranking(site),
        reviewers=dict(sorted(reviewers.items())),
    )


def _figures(reviews: Sequence[Reviewed], sortings: Mapping[str, Sorting], prior_games: float) -> Figures:
    by_judge = defaultdict(list)
    for reviewed in reviews:
        by_judge[f"{reviewed.verdict.judge} ({reviewed.verdict.judge_version})"].append(reviewed)
    elo, disagreements, disputes = {}, {}, find_disputes(reviews)
    for mode in ("blind", "assisted"):
        in_mode = [reviewed for reviewed in reviews if reviewed.mode == mode]
        verdicts = {reviewed.matchup: reviewed.verdict for reviewed in in_mode}
        elo[mode] = rate([reviewed.vote() for reviewed in in_mode], prior_games)
        elo[f"judges_on_{mode}"] = rate([verdict.vote() for verdict in verdicts.values()], prior_games)
        disagreements[mode] = _sorted([dispute for dispute in disputes if dispute.mode == mode], sortings)
    lawyers, judges = _panel_votes(reviews)
    return Figures(
        reviews=len(reviews),
        acceptance=_acceptance(reviews),
        by_judge={judge: _acceptance(held) for judge, held in by_judge.items()},
        panel=agree(lawyers) if lawyers else None,
        judge_on_panel=agree([*lawyers, *judges], judges=[_JUDGE]).judges[0] if lawyers else None,
        elo=elo,
        disagreements=disagreements,
    )


def _acceptance(reviews: Sequence[Reviewed]) -> Acceptance:
    def measure(mode: str, accepts: Callable[[Reviewed], bool | None]) -> Rate:
        in_mode = [reviewed for reviewed in reviews if reviewed.mode == mode]
        found = share([r.verdict.problem_id for r in in_mode], [bool(accepts(r)) for r in in_mode])
        return Rate(reviews=len(in_mode), share=found.value, low=found.low, high=found.high)

    def same_choice(reviewed: Reviewed) -> bool:
        return reviewed.outcome == reviewed.verdict.outcome

    return Acceptance(
        criteria=measure("assisted", lambda reviewed: reviewed.answers.criteria_accepted),
        choice=measure("assisted", same_choice),
        reasoning=measure("assisted", lambda reviewed: reviewed.answers.reasoning_accepted),
        blind_choice=measure("blind", same_choice),
    )


def _panel_votes(reviews: Sequence[Reviewed]) -> tuple[list[Preference], list[Preference]]:
    lawyers, judges = [], []
    repeats: Counter[tuple[str, ...]] = Counter()
    for panel in (panel for panel in blind_panels(reviews) if len(panel) > 1):
        verdict = panel[-1].verdict
        # Two runs' checkpoints share a name, and votes on their different texts must not form one panel.
        repeats[pair := (verdict.problem_id, *sorted([verdict.model_a, verdict.model_b]))] += 1
        task = {"task": f"{repeats[pair]} {verdict.problem_id}", "rater_version": None}
        lawyers += [r.vote().model_copy(update={**task, "rater": f"lawyer {r.reviewer}"}) for r in panel]
        judges.append(verdict.vote().model_copy(update={**task, "rater": _JUDGE}))
    return lawyers, judges


def _sorted(disputes: Sequence[Dispute], sortings: Mapping[str, Sorting]) -> Sorted:
    labels = [sortings.get(dispute.key) for dispute in disputes]
    latest = list(zip(disputes, labels, strict=True))[: -MAX_DISPUTES_SHOWN - 1 : -1]
    return Sorted(
        counts=Counter(label.kind if label else "unsorted" for label in labels),
        labelled_by=sorted({label.labelled_by for label in labels if label}),
        latest=[dispute.model_copy(update={"sorting": label}) for dispute, label in latest],
    )
