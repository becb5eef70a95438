"""How far raters agree, and what a judge does to a panel."""

from collections.abc import Collection

import numpy as np

from recuse.errors import BadInput
from recuse.ranking.bradley_terry import fit_ratings
from recuse.ranking.coefficients import cohen, fleiss, krippendorff, panel_sums, raw
from recuse.ranking.estimates import Statistic, estimate, estimate_each, share, share_each
from recuse.ranking.panels import Panels
from recuse.ranking.votes import Floats, Indices, Mask, Votes, among, numbered, require_known, used
from recuse.records import Value

MAX_TRIED_AS_JUDGE = 12
_ALL_ALIKE = "Every vote is the same, so chance alone would give full agreement."


class PanelAgreement(Value):
    models: list[str]
    matchups: int
    """Those with two votes or more."""
    fleiss_kappa: float | None
    fleiss_kappa_low: float | None
    fleiss_kappa_high: float | None
    krippendorff_alpha: float | None
    krippendorff_alpha_low: float | None
    krippendorff_alpha_high: float | None
    unanimity: float | None
    unanimity_low: float | None
    unanimity_high: float | None
    raw_agreement: float | None
    raw_agreement_low: float | None
    raw_agreement_high: float | None
    reason: str | None
    """Why a coefficient is undefined."""


class PairAgreement(Value):
    raters: tuple[str, str]
    shared: int
    cohen_kappa: float | None
    cohen_kappa_low: float | None
    cohen_kappa_high: float | None
    raw_agreement: float | None
    raw_agreement_low: float | None
    raw_agreement_high: float | None
    reason: str | None


class Change(Value):
    before: float | None
    after: float | None
    change: float | None
    change_low: float | None
    change_high: float | None


class Effect(Value):
    fleiss_kappa: Change
    raw_agreement: Change


class JudgeEffect(Value):
    judge: str
    matchups: int
    """Those on which the judge and two or more of the panel voted."""
    added: Effect
    substituted: Effect
    """The judge in the place of one of the panel, averaged over every choice of whom."""


class Agreement(PanelAgreement):
    raters: list[str]
    pools: list[str]
    """Raters taken as several people under one name."""
    pairs: list[PairAgreement]
    top: PanelAgreement | None
    """Among the best-rated models, where there are others."""
    judges: list[JudgeEffect]
    notes: list[str]


def measure_agreement(votes: Votes, judges: Collection[str], pools: Collection[str], top: int) -> Agreement:
    """With no `judges`, the panel for each rater is all the others."""
    names = votes.names.raters
    raters = used(votes.rater, names)
    require_known([*judges, *pools], raters, "rater")
    if top < 2:
        raise BadInput(f"The top {top} models have no match-ups. Ask for two or more.")
    panels = Panels.of(votes, pools)
    pooled = [rater for rater in used(np.flatnonzero(panels.pools), names) if rater in raters]
    tried = judges or ([r for r in raters if r not in pooled] if len(raters) <= MAX_TRIED_AS_JUDGE else [])
    people = ~among(panels.rater, names, judges)
    effects = (_judge_effect(panels, judge, panels.rater == names.index(judge), people) for judge in tried)
    best = _among_the_best(votes, top)
    return Agreement(
        **vars(_panel_agreement(votes, panels)),
        raters=raters,
        pools=pooled,
        pairs=_pairs(panels, names),
        top=_panel_agreement(best, Panels.of(best, pooled)) if 0 < len(best) < len(votes) else None,
        judges=[effect for effect in effects if effect.matchups],
        notes=list(votes.notes),
    )


def _among_the_best(votes: Votes, top: int) -> Votes:
    ratings = fit_ratings(votes.task, votes.a, votes.b, votes.score, prior_games=1)[0]
    best = ratings.models[np.argsort(-ratings.elo.round(6), kind="stable")[:top]]
    return votes.where(np.isin(votes.a, best) & np.isin(votes.b, best))


def _panel_agreement(votes: Votes, panels: Panels) -> PanelAgreement:
    matchups, counts = panels.counts()
    tasks, agreeing = panels.matchup_tasks[matchups], Panels.agreeing(counts)
    sums = panel_sums(agreeing, panels.for_chance(matchups, counts))
    kappa = estimate(tasks, sums, fleiss)
    reason = "No match-up has the votes of two raters." if not len(tasks) else _ALL_ALIKE
    return PanelAgreement(
        models=used(np.r_[votes.a, votes.b], votes.names.models),
        matchups=len(tasks),
        reason=reason if kappa.value is None else None,
        **kappa.fields("fleiss_kappa"),
        **estimate(tasks, sums, krippendorff).fields("krippendorff_alpha"),
        **share(tasks, agreeing == 1).fields("unanimity"),
        **share(tasks, agreeing).fields("raw_agreement"),
    )


def _pairs(panels: Panels, names: list[str]) -> list[PairAgreement]:
    """Against a pool, a rater meets one of its votes at random."""
    one, other = panels.neighbours()
    if not len(one):
        return []
    chances = panels.outcomes / panels.outcomes.sum(axis=1, keepdims=True)
    pair, first = numbered(panels.rater[one], panels.rater[other])
    agreeing, tasks = (chances[one] * chances[other]).sum(axis=1), panels.task[one]
    habits = panels.for_chance(panels.matchup, chances)
    kappas = estimate_each(pair, tasks, np.vstack([np.ones(len(one)), agreeing, habits[one].T, habits[other].T]), cohen)
    return [
        PairAgreement(
            raters=(names[panels.rater[one[row]]], names[panels.rater[other[row]]]),
            shared=int(shared),
            reason=_ALL_ALIKE if kappa.value is None else None,
            **kappa.fields("cohen_kappa"),
            **rate.fields("raw_agreement"),
        )
        for row, shared, kappa, rate in zip(
            first, np.bincount(pair), kappas, share_each(pair, tasks, agreeing), strict=True
        )
    ]


def _judge_effect(panels: Panels, judge: str, seats: Mask, people: Mask) -> JudgeEffect:
    own, panel = panels.totals(seats), panels.totals(people & ~seats)
    both = (own.sum(axis=1) > 0) & (panel.sum(axis=1) > 1)
    own, panel, tasks = own[both], panel[both], panels.matchup_tasks[both]
    own, size = own / own.sum(axis=1, keepdims=True), panel.sum(axis=1)
    among_panel, with_judge = Panels.agreeing(panel), (own * panel).sum(axis=1) / size
    own, panel = panels.for_chance(both, own), panels.for_chance(both, panel)
    before = panel_sums(among_panel, panel)
    added = panel_sums(((size - 1) * among_panel + 2 * with_judge) / (size + 1), panel + own)
    rest = panel * ((size - 1) / size)[:, None]
    substituted = panel_sums(((size - 2) * among_panel + 2 * with_judge) / size, rest + own)
    return JudgeEffect(
        judge=judge,
        matchups=len(tasks),
        added=_effect(tasks, before, added),
        substituted=_effect(tasks, before, substituted),
    )


def _effect(tasks: Indices, before: Floats, after: Floats) -> Effect:
    def change(statistic: Statistic) -> Change:
        half = len(before)
        difference = estimate(tasks, np.vstack([before, after]), lambda s: statistic(s[half:]) - statistic(s[:half]))
        was, now = (estimate(tasks, sums, statistic).value for sums in (before, after))
        return Change(before=was, after=now, **difference.fields("change"))

    return Effect(fleiss_kappa=change(fleiss), raw_agreement=change(raw))
