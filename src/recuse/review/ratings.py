"""Elo from lawyers' votes and from the judges'."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from sqlalchemy import Engine

from recuse.ranking.api import rank
from recuse.ranking.results import Ranking
from recuse.ranking.settling import vote_values
from recuse.records import Preference
from recuse.review.site import Site
from recuse.store.queue import count_votes, judges_votes


def rate(votes: Sequence[Preference], prior_games: float) -> Ranking | None:
    cast = [vote for vote in votes if vote.winner != "failed" and vote.model_a != vote.model_b]
    return rank(cast, prior_games=prior_games, mix_versions=True) if cast else None


def judges_ranking(site: Site) -> Ranking | None:
    return _of_all_verdicts(site.database, count_votes(site.database), site.settings.rating.prior_games)[0]


def pair_values(site: Site) -> Mapping[frozenset[str], float]:
    """From 0 to 1, how much one more vote on each pair that has met would settle the judges' ranking."""
    return _of_all_verdicts(site.database, count_votes(site.database), site.settings.rating.prior_games)[1]


@lru_cache(maxsize=1)
def _of_all_verdicts(
    engine: Engine, count: int, prior_games: float
) -> tuple[Ranking | None, dict[frozenset[str], float]]:
    """Votes are only added, so their count says whether the last result still holds."""
    votes = judges_votes(engine)
    if not (ranking := rate(votes, prior_games)):
        return None, {}
    met = {frozenset([vote.model_a, vote.model_b]) for vote in votes}
    values = {pair: value for pair, value in vote_values(votes).items() if pair in met}
    most = max(values.values(), default=0)
    return ranking, {pair: value / most for pair, value in values.items()} if most > 0 else {}
