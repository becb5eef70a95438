"""Runs match-ups, each under a judge who is free to sit on it. Every verdict is stored, unless it failed."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from recuse.errors import RecuseError
from recuse.judging.grm.estimate import Forecast
from recuse.judging.grm.judge import GrmJudge
from recuse.judging.panel import Panel
from recuse.judging.recusal import Bench
from recuse.judging.workers import Job, run_jobs
from recuse.providers.line import check_permitted
from recuse.providers.prices import cost
from recuse.records import Comparison, Judge, Problem, Response, Value, Verdict
from recuse.store.claims import POLL_SECONDS
from recuse.store.matchups import matchup_id
from recuse.store.verdicts import Batch, Verdicts, verdict_key

logger = logging.getLogger(__name__)

Matchup = tuple[str, str, str]
"""A problem's id and two models."""


class Estimate(Value):
    judge: str
    matchups: int
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0


class _Open(NamedTuple):
    judge: Judge
    comparison: Comparison
    key: str


class Matches:
    def __init__(
        self, panel: Panel, bench: Bench, store: Verdicts, problems: Sequence[Problem], responses: Sequence[Response]
    ) -> None:
        self._panel, self._bench, self._store = panel, bench, store
        self._batch = Batch(store)
        self._problems = {problem.id: problem for problem in problems}
        self._responses = {(response.problem_id, response.model): response for response in responses}
        self.finished: list[Verdict] = []
        """Those made since this was opened, also by a call that was then stopped."""

    def judge(self, matchups: Sequence[Matchup]) -> list[Verdict]:
        """A verdict from each judge who sits on each match-up, in the order asked."""
        plan = self._plan(matchups)
        waiting = {entry.key: entry for entry in plan if isinstance(entry, _Open)}
        for judge in {entry.judge for entry in waiting.values() if isinstance(entry.judge, GrmJudge)}:
            judge.agent.chat.line.connect()
        # A task's match-ups run together, while its prefix is in the provider's cache.
        ordered = sorted(waiting.values(), key=lambda entry: entry.comparison.problem.id)
        made = self._run(self._unless_taken, ordered)
        if taken := [entry for entry in ordered if entry.key not in made]:
            logger.info("Other workers took %d match-ups. Waiting for them.", len(taken))
            made |= self._run(self._when_free, taken)
        return [made[entry.key] if isinstance(entry, _Open) else entry for entry in plan]

    def estimate(self, matchups: Sequence[Matchup]) -> list[Estimate]:
        """For each judge, of the match-ups that are not stored. It calls nothing."""
        waiting = [entry for entry in self._plan(matchups) if isinstance(entry, _Open)]
        judges = dict.fromkeys(entry.judge for entry in waiting)
        return [_estimate(judge, [entry.comparison for entry in waiting if entry.judge is judge]) for judge in judges]

    def _plan(self, matchups: Sequence[Matchup]) -> list[_Open | Verdict]:
        """Every permission is checked here, before the first call."""
        plan: list[_Open | Verdict] = []
        for problem_id, *pair in matchups:
            problem = self._problems[problem_id]
            models = random.Random(repr((self._bench.seed, "sides", problem_id, sorted(pair)))).sample(sorted(pair), 2)
            a, b = (self._responses.get((problem_id, model)) for model in models)
            for name in self._bench.judges_for(problem_id, *pair):
                judge = self._panel.judge(name)
                if a is None or b is None:
                    plan.append(_unanswered(judge, problem_id, models, models[a is not None]))
                    continue
                comparison = Comparison(problem=problem, a=a, b=b)
                plan.append(_Open(judge, comparison, verdict_key(judge, comparison)))
        stored = self._store.get_all([entry.key for entry in plan if isinstance(entry, _Open)])
        plan = [stored.get(entry.key, entry) if isinstance(entry, _Open) else entry for entry in plan]
        for entry in plan:
            if isinstance(entry, _Open) and isinstance(entry.judge, GrmJudge):
                problem = entry.comparison.problem
                check_permitted(entry.judge.agent.chat.endpoint, problem.providers, problem.id)
        return plan

    def _run(self, attempt: Callable[[_Open], Verdict | None], entries: Sequence[_Open]) -> dict[str, Verdict]:
        jobs = [Job(entry.judge.name, self._panel.workers(entry.judge.name), attempt, entry) for entry in entries]
        try:
            verdicts = run_jobs("judging", "match", jobs, self._panel.budget)
        finally:
            self._batch.save()
        return {entry.key: verdict for entry, verdict in zip(entries, verdicts, strict=True) if verdict}

    def _unless_taken(self, entry: _Open) -> Verdict | None:
        """Null while another process that shares the database is judging it."""
        with ExitStack() as claim:
            is_mine = claim.enter_context(self._panel.work.claim(entry.key))
            if (stored := self._store.get(entry.key)) or not is_mine:
                return stored
            verdict = verdict_on(entry.judge, entry.comparison)
            if verdict.outcome != "failed":
                self._batch.add(entry.key, verdict, entry.comparison, claim.pop_all())
        if isinstance(entry.judge, GrmJudge):  # it was paid for
            self._batch.save()
        self.finished.append(verdict)
        return verdict

    def _when_free(self, entry: _Open) -> Verdict:
        """The other's verdict, or this one's own if the other fails or dies."""
        while not (verdict := self._unless_taken(entry)):
            self._batch.save()  # the other may be waiting for one of these
            self._panel.budget.sleep(POLL_SECONDS)
        return verdict


def verdict_on(judge: Judge, comparison: Comparison) -> Verdict:
    return judge.compare(comparison).model_copy(update={"matchup": matchup_id(comparison)})


def failures(verdicts: Sequence[Verdict]) -> dict[str, int]:
    """How many failed, by cause. Raises when all did, so that nothing is ranked on no votes."""
    failed = [verdict for verdict in verdicts if verdict.outcome == "failed"]
    causes = Counter(str(verdict.cause) for verdict in failed)
    counts = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
    if failed and len(failed) == len(verdicts):
        raise RecuseError(f"Every match-up failed ({counts}), the first because {failed[0].failure}")
    if failed:
        logger.warning(
            "Of %d match-ups, these have no vote: %s. The first: %s", len(verdicts), counts, failed[0].failure
        )
    return dict(causes)


def _unanswered(judge: Judge, problem_id: str, models: Sequence[str], silent: str) -> Verdict:
    return Verdict(
        problem_id=problem_id,
        model_a=models[0],
        model_b=models[1],
        judge=judge.name,
        judge_version=judge.version,
        outcome="failed",
        cause="no_response",
        failure=f"{silent} has no response to {problem_id}",
    )


def _estimate(judge: Judge, comparisons: Sequence[Comparison]) -> Estimate:
    if not isinstance(judge, GrmJudge):
        return Estimate(judge=judge.name, matchups=len(comparisons))
    calls, price = list(Forecast(judge).calls(comparisons)), judge.agent.chat.line.price
    return Estimate(
        judge=judge.name,
        matchups=len(comparisons),
        calls=round(sum(count for count, _ in calls)),
        input_tokens=round(sum(count * usage.all_input for count, usage in calls)),
        output_tokens=round(sum(count * usage.output for count, usage in calls)),
        cost_usd=None if price is None else sum(count * cost(price, usage) for count, usage in calls),
    )
