"""rubric reward = the weighted share of criteria met - a charge for each error, capped after a critical one
GRM reward = a completion's fitted margin over the others of its group
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Protocol

from recuse.config.guard import RewardSettings
from recuse.records import Comparison, Grade, Problem, Response, Verdict
from recuse.rewards.tournament import Pair, Tournament, play

Work = tuple[Problem, Response]


class Referee(Protocol):
    """One judge, taking many jobs at once."""

    last_failure: str

    def grade(self, work: Sequence[Work]) -> list[Grade]: ...

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]: ...


def rubric_score(problem: Problem, grade: Grade, settings: RewardSettings) -> float | None:
    if grade.failure:
        return None
    score = max(0, fmean(grade.met, problem.rubric_weights or None) - settings.error_charge * grade.errors)
    return min(score, settings.critical_cap) if grade.critical else score


def rubric_scores(referee: Referee, work: Sequence[Work], settings: RewardSettings) -> list[float | None]:
    """A task with no rubric scores 0, so that it is left to the other rewards."""
    wanted = list(dict.fromkeys(pair for pair in work if pair[0].rubric))
    grades = dict(zip(wanted, referee.grade(wanted), strict=True))
    return [rubric_score(pair[0], grades[pair], settings) if pair in grades else 0.0 for pair in work]


def margin_of(verdict: Verdict) -> float | None:
    """A side that lost by a critical error, or as unacceptable, lost wholly, whatever its merits."""
    if verdict.outcome == "failed" or verdict.margin is None:
        return None
    faulty = {finding.side for finding in verdict.findings if finding.critical and finding.status == "contradicted"}
    if len(faulty) == 1:
        return 1.0 if "a" in faulty else -1.0
    sign = {"a": -1, "b": 1}.get(verdict.outcome)
    if sign and verdict.margin * sign <= 0:
        return sign
    return 0.0 if verdict.flipped else verdict.margin


def group_scores(referee: Referee, work: Sequence[Work], settings: RewardSettings) -> list[float | None]:
    """The completions of one problem are a group. Equal ones are judged as one."""
    distinct: dict[str, list[Work]] = defaultdict(list)
    for pair in dict.fromkeys(work):
        distinct[pair[0].id].append(pair)
    groups = list(distinct.values())
    tournaments = [Tournament(len(g), settings.comparisons, settings.rounds, g[0][1].text + g[0][0].id) for g in groups]

    def judge(pairs: list[tuple[int, Pair]]) -> list[float | None]:
        comparisons = [Comparison(problem=groups[n][a][0], a=groups[n][a][1], b=groups[n][b][1]) for n, (a, b) in pairs]
        return list(map(margin_of, referee.compare(comparisons)))

    play(tournaments, judge)
    scores = {
        pair: score
        for group, tournament in zip(groups, tournaments, strict=True)
        for pair, score in zip(group, tournament.scores(), strict=True)
    }
    return [scores[pair] for pair in work]


def scores_against_first(referee: Referee, work: Sequence[Work]) -> list[float | None]:
    """Each completion's margin over the first of its problem, averaged over both orders."""
    first = {problem.id: response for problem, response in reversed(work)}
    others = [Comparison(problem=p, a=first[p.id], b=response) for p, response in work if response != first[p.id]]
    verdicts = list(map(margin_of, referee.compare([*others, *(comparison.swap() for comparison in others)])))
    margins = {
        (comparison.problem.id, comparison.b): None if one is None or other is None else (one - other) / 2
        for comparison, one, other in zip(others, verdicts, verdicts[len(others) :], strict=False)
    }
    return [margins.get((problem.id, response), 0.0) for problem, response in work]
