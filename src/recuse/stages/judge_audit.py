"""Audits a profile's judges on its published board: for drift from their own verdicts, and for bias."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from recuse.config import Settings
from recuse.config.operations import OperationsSettings
from recuse.data.catalog import Catalog
from recuse.files import read_record, read_records, write_record, write_records
from recuse.judging.drift import Drift, measure_drift, not_replayed, replay
from recuse.judging.panel import Panel
from recuse.judging.recusal import labs_of
from recuse.profiles import load_settings
from recuse.ranking.api import bias
from recuse.ranking.bias import JudgeBias
from recuse.ranking.board import Board
from recuse.ranking.editions import BOARD, VERDICTS
from recuse.records import Record, Response, Verdict
from recuse.stages import overview, shelf
from recuse.stages.endings import NOTHING_PUBLISHED, Ending, table
from recuse.stages.outputs import Outputs
from recuse.tracking import Run, Tracker, reaching_mlflow
from recuse.workspace import Workspace


class JudgeAudit(Record):
    edition: str
    drift: list[Drift]
    bias: list[JudgeBias]
    findings: list[str]
    cost_usd: float | None


def audit(workspace: Workspace, profile: str) -> Ending:
    with workspace.lock(), chdir(workspace.root), reaching_mlflow():
        if (edition := shelf.latest(workspace, profile)) is None:
            return NOTHING_PUBLISHED
        settings, published = load_settings(workspace.configs, profile), read_records(edition / VERDICTS, Verdict)
        if not {verdict.judge for verdict in published} & settings.judges.keys():
            return Ending("Skipped", "None of the profile's judges sat on the published board. Refresh it first.")
        Catalog(workspace).sync()
        problems = shelf.rows(workspace, edition)[1]
        files = shelf.CONTESTANTS, Outputs(workspace).checkpoint_responses.name
        responses = [response for name in files for response in read_records(edition / name, Response)]
        with Tracker(workspace).start(f"{profile}: judge audit") as run:
            datasets = overview.datasets(problem.id for problem in problems)
            run.tag({"recuse.kind": "audit", "recuse.profile": profile, "recuse.datasets": datasets})
            try:
                with Panel(settings, workspace.root) as panel:
                    fresh = replay(panel, published, problems, responses, settings.operations.audit_matchups)
                result = _measure(settings, edition, published, fresh, panel.budget.spent)
                _keep(run, edition / "audits" / run.id, result, fresh)
            except Exception:
                run.tag({"recuse.status": "failed"})
                raise
    return _ending(result, run.id)


def _measure(
    settings: Settings, edition: Path, published: list[Verdict], fresh: list[Verdict], cost: float | None
) -> JudgeAudit:
    labs = {model: labs or [f"none ({model})"] for model, labs in read_record(edition / BOARD, Board).labs.items()}
    for name, judge in settings.judges.items():
        labs[name] = sorted({lab for model in judge.models for lab in labs_of(model, settings)})
    drift, biases = measure_drift(published, fresh), bias(fresh + not_replayed(published, fresh), labs).judges
    unheard = sorted(settings.judges.keys() - {verdict.judge for verdict in fresh if verdict.outcome != "failed"})
    found = [*(f"{name} failed on every match-up." for name in unheard), *findings(drift, biases, settings.operations)]
    return JudgeAudit(edition=edition.name, drift=drift, bias=biases, findings=found, cost_usd=cost)


def findings(drifts: list[Drift], biases: list[JudgeBias], limits: OperationsSettings) -> Iterator[str]:
    """Each needs a whole 95% interval beyond its limit."""
    for drift in drifts:
        if drift.high < limits.min_agreement:
            yield (
                f"{drift.judge} has drifted: it gave its published outcome in {drift.agreement:.0%} of "
                f"{drift.matchups} match-ups ({drift.low:.0%} to {drift.high:.0%}), under operations.min_agreement."
                + " Its settings have changed too, so refresh the board."
                * (not drift.is_same_version)
            )
    for judge in biases:
        low, high = judge.first_position_share_low, judge.first_position_share_high
        if low is not None and high is not None and max(low - 0.5, 0.5 - high) > limits.max_position_bias:
            share = f"{judge.first_position_share:.0%} of its wins ({low:.0%} to {high:.0%})"
            yield f"{judge.judge} favours a position: it gave the first response {share}."
        if judge.favours_own_lab:
            lift = f"{judge.family_bias:.2f} of a win ({judge.low:.2f} to {judge.high:.2f})"
            yield f"{judge.judge} favours its own lab, by {lift}. Boards already recuse it there."


def _keep(run: Run, folder: Path, result: JudgeAudit, fresh: list[Verdict]) -> None:
    write_records(folder / VERDICTS, fresh)
    write_record(folder / "audit.json", result)
    drift = {each.judge: each.model_dump(exclude={"is_same_version"}) for each in result.drift}
    shares = {"first_position_share", "longer_share", "flip_rate", "family_bias"}
    biases = {each.judge: each.model_dump(include=shares) for each in result.bias}
    run.log_metrics({"drift": drift, "bias": biases, "cost_usd": result.cost_usd})
    run.attach(folder / VERDICTS, folder / "audit.json")
    run.tag({"recuse.status": "flagged" if result.findings else "passed"})


def _ending(result: JudgeAudit, run_id: str) -> Ending:
    drift = [[d.judge, d.matchups, d.agreement, d.low, d.high] for d in result.drift]
    biases = [
        [b.judge, b.votes, b.first_position_share, b.longer_share, b.flip_rate, b.family_bias] for b in result.bias
    ]
    return Ending(
        "Flagged" if result.findings else "Passed",
        "\n".join(result.findings) or "No drift or bias was shown.",
        [
            table(["judge", "match-ups", "same outcome as published", "low", "high"], drift),
            table(["judge", "votes", "first position wins", "longer wins", "flip rate", "family bias"], biases),
            f"MLflow run: {run_id}",
        ],
        {"run_id": run_id, "findings": result.findings},
        needs_attention=bool(result.findings),
    )
