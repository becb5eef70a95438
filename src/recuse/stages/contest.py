"""Judging as the evaluate and leaderboard stages both do it."""

from collections.abc import Sequence

from recuse.judging.embedded import EmbeddedJudge
from recuse.judging.matches import judge_matches
from recuse.judging.recusal import Bench
from recuse.records import Judge, Problem, Response, Verdict
from recuse.stages.context import Stage
from recuse.store.verdicts import Verdicts


def judge_pairs(
    stage: Stage, problems: Sequence[Problem], responses: Sequence[Response], pairs: Sequence[tuple[str, str]]
) -> list[Verdict]:
    bench = Bench(stage.settings)
    judges: dict[str, Judge] = {
        name: EmbeddedJudge(name, bench.judge_labs[name], settings) for name, settings in stage.settings.judges.items()
    }
    verdicts = judge_matches(problems, responses, pairs, bench, judges, Verdicts(stage.database))
    failed = sum(verdict.outcome == "failed" for verdict in verdicts)
    stage.run.log_metrics({"judged": len(verdicts) - failed, "failed": failed})
    return verdicts
