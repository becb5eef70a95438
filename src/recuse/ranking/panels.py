"""Who said what on each match-up: a task and two models, in whichever order they were shown."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from recuse.errors import BadInput
from recuse.ranking.votes import BOTH_BAD, FAILED, TIE, A, B, Floats, Indices, Mask, Votes, among, numbered

MAX_PAIRS = 20_000_000


@dataclass(frozen=True)
class Panels:
    """One seat for each rater on each match-up, in order of match-up and then rater."""

    matchup: Indices
    task: Indices
    rater: Indices
    outcomes: Floats
    """The seat's votes for each outcome: one in all, or several where the rater is a pool of people."""
    pools: Mask
    """By rater."""
    unordered: Mask
    """By match-up: each model was shown first equally often."""

    @staticmethod
    def of(votes: Votes, pools: Collection[str] = ()) -> "Panels":
        """A rater's votes on a match-up, as in both orders, are one vote. It is a tie where they conflict."""
        matchup = votes.matchup
        seat, first = numbered(matchup, votes.rater)
        pooled = _pools(votes, seat, pools)
        forward = votes.a < votes.b
        forward_lead = np.bincount(matchup, 2.0 * forward - 1)
        winners = np.where(forward == (forward_lead >= 0)[matchup], votes.winner, votes.winner_for_b)
        outcomes = np.bincount(seat * FAILED + winners, minlength=len(first) * FAILED).reshape(-1, FAILED) * 1.0
        lead, all_bad = outcomes[:, A] - outcomes[:, B], outcomes[:, BOTH_BAD] == outcomes.sum(axis=1)
        folded = np.eye(FAILED)[np.select([lead > 0, lead < 0, all_bad], [A, B, BOTH_BAD], TIE)]
        rater = votes.rater[first]
        outcomes = np.where(pooled[rater, None], outcomes, folded)
        return Panels(matchup[first], votes.task[first], rater, outcomes, pooled, forward_lead == 0)

    def totals(self, seats: Mask | None = None) -> Floats:
        """The votes of some seats for each outcome, by match-up."""
        outcomes = self.outcomes if seats is None else self.outcomes * seats[:, None]
        return np.array([np.bincount(self.matchup, column) for column in outcomes.T], dtype=float).T

    @property
    def matchup_tasks(self) -> Indices:
        return self.task[np.unique(self.matchup, return_index=True)[1]]

    def counts(self) -> tuple[Indices, Floats]:
        """The match-ups that have two votes or more, and their totals."""
        totals = self.totals()
        shared = totals.sum(axis=1) > 1
        return np.flatnonzero(shared), totals[shared]

    def for_chance(self, matchups: Indices | Mask, counts: Floats) -> Floats:
        """Where neither model is first, a win counts half for each side. Otherwise their names would decide."""
        return np.where(self.unordered[matchups, None], (counts + counts[:, [B, A, TIE, BOTH_BAD]]) / 2, counts)

    @staticmethod
    def agreeing(counts: Floats) -> Floats:
        """The share of each match-up's pairs of votes that agree."""
        size = counts.sum(axis=1)
        return np.asarray((counts * (counts - 1)).sum(axis=1) / (size * (size - 1)))

    def neighbours(self) -> tuple[Indices, Indices]:
        """Every two seats on one match-up."""
        seats = np.arange(len(self.matchup))
        later = np.searchsorted(self.matchup, self.matchup, "right") - seats - 1
        if later.sum() > MAX_PAIRS:
            raise BadInput(f"The raters share {later.sum():,} pairs of votes, over {MAX_PAIRS:,}. Choose some raters.")
        first = np.repeat(seats, later)
        return first, first + 1 + np.arange(len(first)) - np.repeat(later.cumsum() - later, later)


def _pools(votes: Votes, seat: Indices, named: Collection[str]) -> Mask:
    """One name stands for several people if it is blank, or most of its votes repeat a match-up in the same order."""
    showing = numbered(numbered(seat, votes.version)[0], (votes.a < votes.b).astype(np.intp))[0]
    repeats = np.bincount(showing)[showing] > 1
    raters = votes.names.raters
    mostly_repeats = np.bincount(votes.rater, 2.0 * repeats - 1, len(raters)) > 0
    return np.asarray(mostly_repeats | among(np.arange(len(raters)), raters, ["", *named]))


def _orders(votes: Votes) -> tuple[Indices, Floats, Floats]:
    """Each vote's sitting, and by sitting and order, the votes cast and the lead of the side shown first."""
    sitting = votes.sitting
    slot, size = 2 * sitting + (votes.a < votes.b), 2 * (sitting.max(initial=-1) + 1)
    cast, lead = np.bincount(slot, minlength=size) * 1.0, np.bincount(slot, votes.score - 0.5, size) * 1.0
    return sitting, cast.reshape(-1, 2), lead.reshape(-1, 2)


def flips(votes: Votes) -> Mask:
    """Votes marked as flipped, and those of a rater who voted once in each order and chose the same position."""
    sitting, cast, lead = _orders(votes)
    return np.asarray(votes.flipped | ((cast == 1).all(axis=1) & (lead.prod(axis=1) > 0))[sitting])


def in_both_orders(votes: Votes) -> Mask:
    """Votes that could have flipped."""
    sitting, cast, _ = _orders(votes)
    tested = (cast == 1).all(axis=1)[sitting] | votes.flipped
    if votes.verdicts:
        tested |= np.array([verdict.both_orders for verdict in votes.verdicts])[votes.row - 1]
    return np.asarray(tested)
