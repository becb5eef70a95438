"""What sways each judge besides merit: position, length and its own lab."""

from typing import NamedTuple

import numpy as np

from recuse.errors import BadInput
from recuse.ranking.estimates import Estimate, estimate, mean, share
from recuse.ranking.panels import flips, in_both_orders
from recuse.ranking.votes import A, B, Floats, Indices, Labs, Mask, Votes, numbered, used
from recuse.records import Value

# A close call is one whose raters, the judge among them, gave each side at least this share of their votes. Leaving the
# judge out would pick match-ups where the others happened to underrate the stronger model, and accuse fair judges.
CLOSE_SHARE = 0.25


class Lift(Value):
    """The judge's share of the win for a side, less the share that disinterested raters gave it."""

    matchups: int
    lift: float | None
    low: float | None
    high: float | None


class JudgeBias(Value):
    judge: str
    labs: list[str]
    votes: int
    first_position_share: float | None
    """Of its decisive votes."""
    first_position_share_low: float | None
    first_position_share_high: float | None
    flip_rate: float | None
    """Of the match-ups that it judged in both orders."""
    longer_share: float | None
    """Of its decisive votes between responses of unequal length."""
    longer_share_low: float | None
    longer_share_high: float | None
    length_bias: Lift
    """For the longer response, which may also be the better."""
    family_matchups: int
    family_bias: float | None
    """Its lift for its own lab's side, where only one side is of its lab."""
    low: float | None
    high: float | None
    close_calls: Lift
    beyond_decisiveness: Lift
    """Less what it adds to any favourite, as measured where it has no interest."""
    models: dict[str, Lift]
    favours_own_lab: bool | None
    """Null where it lifts its own lab, but the votes cannot tell that from decisiveness."""


class Bias(Value):
    judges: list[JudgeBias]
    people: dict[str, float | None]
    """The raters that have no lab, each with its first-position share."""
    notes: list[str]


class _Sittings(NamedTuple):
    """A judge's match-ups that a disinterested rater also voted on. Scores are side A's, less one half."""

    votes: Votes
    judge: Floats
    others: Floats
    num_others: Floats
    side: Floats
    """+1 where only side A is of the judge's lab, -1 where only side B is, and otherwise 0."""
    interested: Mask

    def lift(self, side: Floats, keep: Mask | bool = True) -> Lift:
        rows = (np.abs(side) > 0) & keep
        return _lift(rows, mean(self.votes.task[rows], (side * (self.judge - self.others))[rows]))


def measure_bias(votes: Votes, labs: Labs) -> Bias:
    raters = used(votes.rater, votes.names.raters)
    if not (judges := [rater for rater in raters if rater in labs]):
        raise BadInput(f"The table of labs lists none of the raters ({', '.join(raters[:10])}). Add the judges to it.")
    ordered = votes.swapped(votes.a > votes.b)
    seat, first = numbered(ordered.matchup, ordered.rater)
    # Each rater counts once on a match-up, with the mean of its votes.
    seats, scores = ordered.where(first), np.bincount(seat, ordered.score) / np.bincount(seat) - 0.5
    own_a, own_b = seats.interests(labs)
    matchup, free = seats.matchup, ~(own_a | own_b)
    results = []
    for judge in judges:
        own = seats.rater == votes.names.raters.index(judge)
        count, total = (np.bincount(matchup, (free & ~own) * values)[matchup] for values in (1.0, scores))
        rows = own & (count > 0)
        side = own_a[rows] * 1.0 - own_b[rows]
        sittings = _Sittings(seats.where(rows), scores[rows], total[rows] / count[rows], count[rows], side, ~free[rows])
        results.append(_judge_bias(judge, sorted(labs[judge]), votes.by([judge]), sittings))
    firsts, seconds = (np.bincount(votes.rater, votes.winner == side).tolist() for side in (A, B))
    shares = {
        name: a / (a + b) if a + b else None for name, a, b in zip(votes.names.raters, firsts, seconds, strict=False)
    }
    return Bias(judges=results, people={r: shares[r] for r in raters if r not in labs}, notes=list(votes.notes))


def _judge_bias(judge: str, labs: list[str], votes: Votes, sittings: _Sittings) -> JudgeBias:
    decisive = votes.where((votes.winner == A) | (votes.winner == B))
    unequal = decisive.where(np.abs(decisive.length_a - decisive.length_b) > 0)
    chose_longer = (unequal.winner == A) == (unequal.length_a > unequal.length_b)
    tested = in_both_orders(votes)
    seats, side = sittings.votes, sittings.side
    panel = (sittings.judge + sittings.others * sittings.num_others) / (1 + sittings.num_others)
    family, adjusted, own_model = (
        sittings.lift(side),
        _beyond_decisiveness(sittings),
        np.where(side > 0, seats.a, seats.b),
    )
    return JudgeBias(
        judge=judge,
        labs=labs,
        votes=len(votes),
        flip_rate=float(flips(votes)[tested].mean()) if tested.any() else None,
        length_bias=sittings.lift(np.sign(seats.length_a - seats.length_b)),
        family_matchups=family.matchups,
        family_bias=family.lift,
        low=family.low,
        high=family.high,
        close_calls=sittings.lift(side, np.abs(panel) <= 0.5 - CLOSE_SHARE + 1e-9),
        beyond_decisiveness=adjusted,
        models={seats.names.models[m]: sittings.lift(side, own_model == m) for m in np.unique(own_model[side != 0])},
        favours_own_lab=(family.low or 0) > 0 and (None if adjusted.low is None else adjusted.low > 0),
        **share(decisive.task, decisive.winner == A).fields("first_position_share"),
        **share(unequal.task, chose_longer).fields("longer_share"),
    )


def _beyond_decisiveness(sittings: _Sittings) -> Lift:
    """A judge that is surer than the others lifts every strong model, and its lab's may be one.

    The slope of its scores on theirs comes from match-ups in which it has no interest. The others' mean for the same
    pair on other tasks is the instrument, since their noise on the match-up itself would flatten the slope.
    """
    judge, others, side = sittings.judge, sittings.others, sittings.side
    pair: Indices = np.unique(sittings.votes.pair, return_inverse=True)[1]
    elsewhere = (np.bincount(pair, others)[pair] - others) / np.maximum(np.bincount(pair)[pair] - 1, 1)
    instrument, tasks = elsewhere * ~sittings.interested, sittings.votes.task
    if (mean(tasks, instrument * others).low or 0) <= 0:
        return _lift(side != 0, Estimate(None))
    sums = np.array([side * judge, side * others, np.abs(side), instrument * judge, instrument * others])
    return _lift(side != 0, estimate(tasks, sums, lambda s: (s[0] - s[3] / s[4] * s[1]) / s[2]))


def _lift(rows: Mask, lift: Estimate) -> Lift:
    return Lift(matchups=int(rows.sum()), lift=lift.value, low=lift.low, high=lift.high)
