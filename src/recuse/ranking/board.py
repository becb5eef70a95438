"""The leaderboard: what is published about one checkpoint, and all that it takes to rate its verdicts again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from recuse.errors import RecuseError
from recuse.ranking.reading import read_votes
from recuse.ranking.results import Gain, Ranking
from recuse.ranking.standings import rank_votes
from recuse.records import Record, Value, Verdict


class Terms(Value):
    """What a board says that its verdicts do not."""

    training_id: str
    checkpoint: str
    base: str
    labs: dict[str, list[str]]
    """Of each model."""
    judges: dict[str, list[str]]
    """The labs of each judge on the bench."""
    qualifications: dict[str, str]
    """How each judge did on planted faults."""
    prior_games: float
    target_elo: float | None
    audit: dict[str, Any] | None
    """The held-out scores, as they were published."""


class Board(Ranking, Terms, Record):
    gain_on_base: Gain


class Edition(Record):
    """One publication in a profile's history."""

    id: str
    published_at: datetime
    training_id: str
    gain_on_base: Gain
    elo: dict[str, float]
    judged: int
    raters: dict[str, list[str]]


def build_board(verdicts: Sequence[Verdict], terms: Terms) -> Board:
    votes = read_votes(verdicts).of_one_version()
    ranking = rank_votes(votes, terms.prior_games, {terms.checkpoint: terms.base}, terms.labs)
    if (gain := ranking.checkpoints[0].gain) is None:
        linked = "; ".join(map(", ".join, ranking.groups))
        raise RecuseError(
            f"Too many match-ups failed to put the checkpoint and its base on one scale. Linked: {linked}."
        )
    return Board(**vars(ranking), **{name: getattr(terms, name) for name in Terms.model_fields}, gain_on_base=gain)
