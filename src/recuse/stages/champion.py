"""Registers a published adapter, and decides whether it takes the `champion` alias.

It must be no worse than the champion on the held-out rows, and have an Elo gain on it whose interval is above zero.
Until there is a champion, the base model stands in for one.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from recuse.config import Settings
from recuse.config.judges import LocalContestant
from recuse.data.datasets import read_problems
from recuse.diagnostics.audit import score
from recuse.errors import BadInput
from recuse.files import read_record, read_records, write_records
from recuse.judging.recusal import CHECKPOINT
from recuse.ranking.board import Board
from recuse.ranking.results import Gain
from recuse.records import Problem, Response
from recuse.registry import CHAMPION, Registry
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis, Promotion


def consider(stage: Stage, board: Board, edition: Path) -> Promotion:
    registry = Registry(stage.run, stage.profile)
    version, champion = registry.register(board.training_id, stage.outputs.adapter, stage.settings), registry.champion()
    number, name = int(version.version), f"Version {version.version} of {registry.name}"
    against = f" against {champion.version if champion else 'base'}"
    trial, standing = f"board {edition.name}{against}", version.tags.get("recuse.won")

    def outcome(is_champion: bool, why: str) -> Promotion:
        reason = f"{name} is {'' if is_champion else 'not '}the champion: {why}."
        return Promotion(model=registry.name, number=number, is_champion=is_champion, reason=reason)

    if champion and int(champion.version) == number:
        if standing == "pending":
            registry.tag(version, {"recuse.won": (standing := "yes")})
        return outcome(True, version.tags["recuse.why"] if standing == "yes" else "the alias was set by hand")
    if standing == "yes" and version.tags["recuse.trial"].endswith(against):
        return outcome(False, "the alias was taken from it by hand")
    if standing == "no" and version.tags.get("recuse.trial") == trial:
        return outcome(False, version.tags["recuse.why"])
    if champion is None:
        audit = read_record(stage.outputs.diagnosis, Diagnosis).audit
        won, why = decide("the base model", audit.after.headline_score, audit.before.headline_score, board.gain_on_base)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                won, why = _challenge(stage, f"version {champion.version}", registry.download(champion, Path(scratch)))
            except BadInput as error:  # no judge is free, or the champion's base model is gone
                return outcome(False, f"it cannot be tried against version {champion.version}. {error}".rstrip("."))
    # The registry has no transactions. In this order, a run that fails after any one write is put right by the next.
    registry.tag(version, {"recuse.why": why, "recuse.won": "pending" if won else "no", "recuse.trial": trial})
    if won:
        registry.crown(version)
        registry.tag(version, {"recuse.won": "yes"})
    return outcome(won, why)


def decide(holder: str, own: float | None, other: float | None, gain: Gain | None) -> tuple[bool, str]:
    if own is None or other is None:
        return False, "the held-out rows have no label, reference or rubric to score it by"
    scores = f"it scores {own:.3f} on the held-out rows, and {holder} {other:.3f}"
    if own < other:
        return False, scores
    if gain is None or gain.low is None:
        return False, f"{scores}, and too few match-ups were judged to give its Elo gain an interval"
    return gain.low > 0, f"{scores}, and its Elo gain is {gain.elo:+.0f} ({gain.low:.0f} to {gain.high:.0f})"


def _challenge(stage: Stage, holder: str, folder: Path) -> tuple[bool, str]:
    """The champion answers today's rows with its own model and prompt. Nothing is judged for a worse challenger."""
    from recuse.stages.contest import open_panel
    from recuse.stages.heldout import graded
    from recuse.training.policy import Policy

    theirs, problems = read_record(folder / "settings.json", Settings), read_problems(stage.outputs.heldout_rows)
    answers = read_records(stage.outputs.checkpoint_responses, Response)
    rivals = Policy(theirs.model, theirs.prompt, folder).answer(problems, CHAMPION)
    facing = replace(stage, settings=with_champion(stage.settings, theirs, folder))
    with open_panel(facing) as panel:
        tables = graded(facing, panel, problems, answers, rivals, rival=CHAMPION)
    own, other = (score(rows).headline_score for rows in tables)
    stage.parent.log_metrics({"champion": {"heldout_score": other}})
    gain = (
        None
        if (own or 0) < (other or 0)
        else _gain(facing, problems, answers + rivals, folder / "champion-verdicts.jsonl")
    )
    return decide(holder, own, other, gain)


def _gain(stage: Stage, problems: list[Problem], responses: list[Response], file: Path) -> Gain | None:
    from recuse.ranking.api import rank
    from recuse.ranking.pairing import play
    from recuse.stages.contest import Contest

    settings = stage.settings
    with Contest(stage, problems, responses) as contest:
        ids = [problem.id for problem in problems]
        verdicts = play(contest.judge, ids, [CHAMPION, CHECKPOINT], settings.rating, settings.judge_seed)
        contest.finish(verdicts)
    write_records(file, verdicts)
    stage.parent.attach(file)
    gain = rank(verdicts, bases={CHECKPOINT: CHAMPION}, prior_games=settings.rating.prior_games).checkpoints[0].gain
    stage.parent.log_metrics({"gain_on_champion": gain.model_dump() if gain else None})
    return gain


def with_champion(settings: Settings, theirs: Settings, adapter: Path) -> Settings:
    """The champion as the only other contestant. Its labs, and the judges that rewarded it, recuse as they did then."""
    listed = theirs.rating.trained_against.get(CHECKPOINT, [])
    models = [model for name in listed for model in (theirs.judges[name].models if name in theirs.judges else [name])]
    rating = {
        "latecomers": [],
        "bases": theirs.rating.bases | settings.rating.bases,
        "trained_against": settings.rating.trained_against | {CHAMPION: [*models, *theirs.rewarding_models]},
    }
    return settings.model_copy(
        update={
            "contestants": {CHAMPION: LocalContestant(model=theirs.model.name, adapter=str(adapter))},
            "labs": theirs.labs | settings.labs,
            "rating": settings.rating.model_copy(update=rating),
        }
    )
