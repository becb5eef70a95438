"""Runs match-ups, each under a judge who is free to sit on it."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from recuse.errors import RecuseError
from recuse.judging.recusal import Bench
from recuse.progress import progress
from recuse.records import Comparison, Judge, Problem, Response, Verdict
from recuse.store.verdicts import Verdicts, verdict_key


def judge_matches(
    problems: Sequence[Problem],
    responses: Sequence[Response],
    pairs: Sequence[tuple[str, str]],
    bench: Bench,
    judges: Mapping[str, Judge],
    store: Verdicts,
) -> list[Verdict]:
    """Judge each pair of models on each problem. A verdict is stored as it finishes, unless it failed."""
    answers: dict[str, dict[str, Response]] = defaultdict(dict)
    for response in responses:
        answers[response.problem_id][response.model] = response
    verdicts = []
    with progress("judging", len(problems) * len(pairs), "match") as bar:
        for problem in problems:
            for pair in pairs:
                a, b = random.Random(repr((bench.seed, "sides", problem.id, sorted(pair)))).sample(sorted(pair), 2)
                comparison = Comparison(problem=problem, a=answers[problem.id][a], b=answers[problem.id][b])
                verdicts.append(_verdict(judges[bench.judge_for(problem.id, a, b)], comparison, store))
                bar.update()
    if verdicts and all(verdict.outcome == "failed" for verdict in verdicts):
        raise RecuseError(f"Every match-up failed, the first with: {verdicts[0].failure}")
    return verdicts


def _verdict(judge: Judge, comparison: Comparison, store: Verdicts) -> Verdict:
    key = verdict_key(judge, comparison)
    if stored := store.get(key):
        return stored
    verdict = judge.compare(comparison)
    if verdict.outcome != "failed":
        store.put(key, verdict, comparison)
    return verdict
