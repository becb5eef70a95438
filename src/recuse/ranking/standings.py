"""From votes to a `Ranking`."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from recuse.errors import BadInput, RecuseError
from recuse.ranking.bradley_terry import around, fit_ratings
from recuse.ranking.estimates import share, share_each
from recuse.ranking.panels import Panels, flips
from recuse.ranking.results import Gain, HeadToHead, JudgeAgreement, Progress, Ranking, Standing
from recuse.ranking.votes import FAILED, SCORE_OF_A, Floats, Indices, Labs, Votes, numbered, require_known, used
from recuse.records import AXES

CLEAR_MARGIN = 0.05


class _Table:
    """One way of rating some votes."""

    def __init__(
        self, votes: Votes, prior_games: float, scores: Floats | None = None, covariate: Floats | None = None
    ) -> None:
        self._votes = votes
        scores = votes.score if scores is None else scores
        self.groups = fit_ratings(votes.task, votes.a, votes.b, scores, prior_games, covariate)

    def standings(self, labs: Labs) -> list[Standing]:
        votes, standings = self._votes, []
        records = _tally(np.r_[votes.a, votes.b], np.r_[votes.winner, votes.winner_for_b])
        for group, ratings in enumerate(self.groups, 1):
            reach, (best, worst), rounded = ratings.reach(), ratings.rank_ranges(), ratings.elo.round(6)
            for index in np.argsort(-rounded, kind="stable"):
                model, (elo, low, high) = ratings.models[index], around(ratings.elo[index], reach[index])
                name, tasks = votes.names.models[model], ratings.num_tasks[index]
                standing = {"model": name, "elo": elo, "low": low, "high": high, "labs": sorted(labs.get(name, ()))}
                standing |= {"group": group, "rank": 1 + (rounded > rounded[index]).sum()}
                standing |= {"best_rank": best[index], "worst_rank": worst[index], **records[model]}
                standing |= {"one_sided": ratings.one_sided[index], "tasks": tasks, "samples_missing": int(tasks == 1)}
                standings.append(Standing.model_validate(standing))
        return standings

    def gain(self, model: str, base: str) -> Gain | None:
        pair = [self._votes.names.models.index(name) for name in (model, base)]
        for ratings in self.groups:
            if np.isin(pair, ratings.models).all():
                elo, low, high = ratings.gap(*pair)
                return Gain.model_validate({"elo": elo, "low": low, "high": high})
        return None


def rank_votes(votes: Votes, prior_games: float, bases: Mapping[str, str], labs: Labs) -> Ranking:
    """`bases` gives the base of each checkpoint among the models."""
    require_known([*bases, *bases.values()], votes.names.models, "model")
    if not prior_games > 0 or not np.isfinite(prior_games):
        raise BadInput(f"The number of prior games is {prior_games}, and must be above zero.")
    everything, whole = votes.cast, votes.overall
    cast = whole.cast
    failures = Counter(votes.names.causes[cause] or "unknown" for cause in whole.cause[whole.winner == FAILED])
    if not len(everything):
        raise RecuseError(f"Every match-up failed ({failures.total()}), so there is nothing to rate.")
    overall = _Table(cast, prior_games)
    named = sorted(set(used(everything.axis, votes.names.axes)) - {""}, key=lambda a: ((*AXES, a).index(a), a))
    axes = {axis: _Table(everything.on_axis(axis), prior_games) for axis in named}
    models = overall.standings(labs)
    margins, measured = cast.where(~np.isnan(cast.margin)), cast.where(~np.isnan(cast.length_a + cast.length_b))
    longer = (measured.length_a - measured.length_b) / np.maximum(measured.length_a + measured.length_b, 1e-9)
    return Ranking(
        models=models,
        axes={axis: table.standings(labs) for axis, table in axes.items()},
        by_margin=_Table(margins, prior_games, scores=(1 - margins.margin) / 2).standings(labs),
        length_controlled=_Table(measured, prior_games, covariate=longer).standings(labs),
        groups=[[votes.names.models[model] for model in ratings.models] for ratings in overall.groups],
        head_to_head=_head_to_head(cast, [standing.model for standing in models]),
        checkpoints=[_progress(model, base, overall, axes) for model, base in bases.items()],
        raters=everything.rater_versions(),
        num_tasks=len(np.unique(everything.task)),
        judged=len(cast),
        failed=failures.total(),
        failures=dict(failures.most_common()),
        flipped=len(np.unique(cast.sitting[flips(cast)])),
        double_judged=_judge_agreement(cast),
        double_judged_clear=_judge_agreement(cast.where(np.abs(cast.margin) > CLEAR_MARGIN)),
        notes=[*votes.notes, *_unrated(votes, everything)],
    )


def _unrated(votes: Votes, cast: Votes) -> list[str]:
    entered, rated = (set(used(np.r_[some.a, some.b], votes.names.models)) for some in (votes, cast))
    return [f"Every match-up of {model} failed, so it has no rating." for model in sorted(entered - rated)]


def _tally(keys: Indices, winners: Indices) -> list[dict[str, float]]:
    counts = np.bincount(4 * keys + winners, minlength=4 * (keys.max(initial=0) + 1)).reshape(-1, 4)
    rates = counts @ SCORE_OF_A[:FAILED] / np.maximum(1, counts.sum(axis=1))
    fields = ("wins", "losses", "ties", "both_bad", "win_rate")
    return [dict(zip(fields, row, strict=True)) for row in np.c_[counts, rates].tolist()]


def _head_to_head(votes: Votes, order: list[str]) -> list[HeadToHead]:
    if not len(votes):
        return []
    places = {model: place for place, model in enumerate(order)}
    place = np.array([places.get(model, -1) for model in votes.names.models])
    votes = votes.swapped(place[votes.a] > place[votes.b])
    pair, first = numbered(place[votes.a], place[votes.b])
    rows = zip(first, _tally(pair, votes.winner), share_each(pair, votes.task, votes.score), strict=True)
    return [
        HeadToHead.model_validate(
            {"model": order[place[votes.a[row]]], "opponent": order[place[votes.b[row]]], **record}
            | {"low": rate.low, "high": rate.high}
        )
        for row, record, rate in rows
    ]


def _progress(model: str, base: str, overall: _Table, axes: Mapping[str, _Table]) -> Progress:
    gains = {axis: gain for axis, table in axes.items() if (gain := table.gain(model, base))}
    regressions = [axis for axis, gain in gains.items() if gain.high is not None and gain.high < 0]
    return Progress(model=model, base=base, gain=overall.gain(model, base), axes=gains, regressions=regressions)


def _judge_agreement(votes: Votes) -> JudgeAgreement:
    panels = Panels.of(votes)
    matchups, counts = panels.counts()
    estimate = share(panels.matchup_tasks[matchups], Panels.agreeing(counts))
    return JudgeAgreement(matchups=len(matchups), **estimate.fields("agreement"))
