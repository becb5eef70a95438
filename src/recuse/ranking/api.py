"""`recuse.rank`, `recuse.agree` and `recuse.bias`.

`votes` is the path of a vote table or of verdicts, a DataFrame, or `Preference`s or `Verdict`s. `labs` is a table with
`model` and `lab`, or a mapping. `raters` keeps only those raters. A rater with several versions is refused, unless
`versions` chooses one or `mix_versions` pools them.
"""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path

from recuse.errors import BadInput
from recuse.ranking.agreement import Agreement, measure_agreement
from recuse.ranking.bias import Bias, measure_bias
from recuse.ranking.labs import LabSource, read_labs
from recuse.ranking.reading import VoteSource, read_votes
from recuse.ranking.results import Ranking
from recuse.ranking.settling import vote_values
from recuse.ranking.standings import rank_votes
from recuse.ranking.votes import FAILED, Labs, Votes, require_known, used


def rank(
    votes: VoteSource,
    *,
    raters: Collection[str] = (),
    labs: LabSource | None = None,
    bases: Mapping[str, str] | None = None,
    suggest: int = 0,
    prior_games: float = 1.0,
    versions: Collection[str] = (),
    mix_versions: bool = False,
    html: str | PathLike[str] | None = None,
) -> Ranking:
    """Bradley-Terry ratings. With `labs`, a judge's votes on its own lab's match-ups are left out.

    `bases` maps each checkpoint to its base, to report its gain. `suggest` is how many pairs to name for judging next.
    `html` is where to write the page.
    """
    chosen = _select(votes, raters, versions, mix_versions)
    known: Labs = {}
    if labs is not None:
        known, chosen = read_labs(labs, chosen)
        own_a, own_b = chosen.interests(known)
        chosen = _require_votes(chosen.without(own_a | own_b, "of judges on their own lab's match-ups"))
    ranking = rank_votes(chosen, prior_games, bases or {}, known)
    if suggest:
        values = vote_values(chosen)
        pairs = sorted(values, key=values.__getitem__, reverse=True)[:suggest]
        ranking = ranking.model_copy(update={"next_pairs": [tuple(sorted(pair)) for pair in pairs]})
    if html is not None:
        from recuse.ranking.page import write_page

        write_page(Path(html), ranking, chosen)
    return ranking


def agree(
    votes: VoteSource,
    *,
    raters: Collection[str] = (),
    judges: Collection[str] = (),
    pools: Collection[str] = (),
    top: int = 3,
    axis: str | None = None,
    versions: Collection[str] = (),
    mix_versions: bool = False,
) -> Agreement:
    """Agreement among raters, and among the `top` models' match-ups.

    Each of `judges` is tried on the panel of the other raters. `pools` are raters that stand for several people.
    """
    return measure_agreement(
        _cast(_select(votes, raters, versions, mix_versions), axis), _all(judges), _all(pools), top
    )


def bias(
    votes: VoteSource,
    labs: LabSource,
    *,
    raters: Collection[str] = (),
    axis: str | None = None,
    versions: Collection[str] = (),
    mix_versions: bool = False,
) -> Bias:
    """Each judge's taste for first position, for length and for its own lab. A rater that `labs` omits is a person."""
    known, chosen = read_labs(labs, _cast(_select(votes, raters, versions, mix_versions), axis))
    return measure_bias(chosen, known)


def _all(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _select(source: VoteSource, raters: Collection[str], versions: Collection[str], mix_versions: bool) -> Votes:
    return _require_votes(read_votes(source)).by(_all(raters)).of_one_version(_all(versions), mix_versions)


def _cast(votes: Votes, axis: str | None) -> Votes:
    axes = used(votes.axis, votes.names.axes)
    if axis:
        require_known([axis.casefold()], axes, "axis")
    elif "" not in axes:
        raise BadInput(f"Every vote is on an axis. Choose one with --axis: {', '.join(axes)}.")
    votes = votes.on_axis((axis or "").casefold())
    return _require_votes(votes.without(votes.winner == FAILED, "that failed"))


def _require_votes(votes: Votes) -> Votes:
    if not len(votes):
        raise BadInput(" ".join(["There are no votes.", *votes.notes]))
    return votes
