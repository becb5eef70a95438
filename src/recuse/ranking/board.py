"""The leaderboard: what is published about one checkpoint."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from recuse.errors import RecuseError
from recuse.ranking.bradley_terry import fit_ratings
from recuse.records import Preference, Record, Value


class Standing(Value):
    model: str
    labs: list[str]
    elo: float
    low: float | None
    high: float | None
    one_sided: bool
    wins: int
    losses: int
    ties: int
    both_bad: int


class Gain(Value):
    elo: float
    low: float | None
    high: float | None


class Board(Record):
    training_id: str
    checkpoint: str
    base: str
    models: list[Standing]
    gain_on_base: Gain
    judges: dict[str, list[str]]
    """The labs of each judge that sat."""
    num_problems: int
    judged: int
    failed: int


def build_board(
    votes: Sequence[Preference],
    *,
    training_id: str,
    checkpoint: str,
    base: str,
    model_labs: Mapping[str, frozenset[str]],
    judge_labs: Mapping[str, frozenset[str]],
    prior_games: float,
) -> Board:
    groups = fit_ratings(votes, prior_games)
    if len(groups) != 1 or set(groups[0].models) != set(model_labs):
        linked = "; ".join(", ".join(group.models) for group in groups)
        raise RecuseError(f"Too many match-ups failed to put all models on one scale. Linked: {linked}.")
    (ratings,) = groups
    records: dict[str, Counter[str]] = defaultdict(Counter)
    for vote in votes:
        for side, model in (("a", vote.model_a), ("b", vote.model_b)):
            decided = "wins" if vote.winner == side else "losses"
            records[model][decided if vote.winner in ("a", "b") else vote.winner] += 1
    standings = []
    for model in ratings.models:
        (elo, low, high), record = ratings.elo(model), records[model]
        standings.append(
            Standing(
                model=model,
                labs=sorted(model_labs[model]),
                elo=elo,
                low=low,
                high=high,
                one_sided=model in ratings.one_sided,
                wins=record["wins"],
                losses=record["losses"],
                ties=record["tie"],
                both_bad=record["both_bad"],
            )
        )
    gain = ratings.gap(checkpoint, base)
    failed = sum(vote.winner == "failed" for vote in votes)
    return Board(
        training_id=training_id,
        checkpoint=checkpoint,
        base=base,
        models=sorted(standings, key=lambda standing: -standing.elo),
        gain_on_base=Gain(elo=gain.value, low=gain.low, high=gain.high),
        judges={judge: sorted(judge_labs[judge]) for judge in sorted({vote.rater for vote in votes})},
        num_problems=ratings.num_tasks,
        judged=len(votes) - failed,
        failed=failed,
    )
