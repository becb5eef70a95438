"""Takes verdicts into the queue, and says how much a person could settle about each match-up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, func, select

from recuse.formats.tables import column_key
from recuse.progress import progress
from recuse.records import Comparison, Verdict, digest
from recuse.review.site import Site
from recuse.store.database import insert_new, paged, reading, writing
from recuse.store.matchups import outlines
from recuse.store.queue import QUEUE, VOTES, count_votes
from recuse.store.verdicts import VERDICTS

BATCH = 200
WEIGHTS = {"split": 1.0, "flipped": 1.0, "critical": 0.8, "close": 0.7, "identical": -10.0}


def signals(verdicts: Sequence[Verdict], close_margin: float) -> dict[str, float]:
    """From 0 to 1, each reason to ask a person, given each judge's verdict on one match-up."""
    results = {{"a": v.model_a, "b": v.model_b}.get(v.outcome, (v.outcome,)) for v in verdicts}
    is_critical = any(finding.critical for verdict in verdicts for finding in verdict.findings)
    margins = [abs(v.margin) for v in verdicts if v.margin is not None and v.outcome != "both_bad" and not is_critical]
    found = {
        "split": len(results) > 1,
        "flipped": any(verdict.flipped for verdict in verdicts),
        "critical": is_critical,
        "close": max((1 - margin / close_margin / 2 for margin in margins if margin < close_margin), default=0),
    }
    return {name: float(strength) for name, strength in found.items() if strength}


def priority(found: Mapping[str, float]) -> float:
    return sum(WEIGHTS[name] * strength for name, strength in found.items())


def pair_key(*models: str) -> str:
    return digest(sorted(models))[:16]


def take_in(site: Site) -> int:
    """Queue the verdicts that were stored since the last call, and return how many there were."""
    engine = site.database
    with reading(engine) as connection:
        stored = connection.execute(select(func.count()).where(VERDICTS.c.matchup.is_not(None))).scalar_one()
    if stored == count_votes(engine):
        return 0
    taken = {row.verdict for row in paged(engine, select(VOTES.c.verdict), VOTES.c.verdict)}
    shown = select(VERDICTS.c.key, VERDICTS.c.matchup).where(VERDICTS.c.matchup.is_not(None))
    new = [row.matchup for row in paged(engine, shown, VERDICTS.c.key) if row.key not in taken]
    matchups = sorted(set(new))
    with progress("queueing", len(matchups), "match") as bar:
        for start in range(0, len(matchups), BATCH):
            _queue(site, batch := matchups[start : start + BATCH])
            bar.update(len(batch))
    return len(new)


def _queue(site: Site, matchups: list[str]) -> None:
    with reading(site.database) as connection:
        rows = connection.execute(select(VERDICTS).where(VERDICTS.c.matchup.in_(matchups))).all()
        about = outlines(connection, matchups)
        queued = set(connection.scalars(select(QUEUE.c.matchup).where(QUEUE.c.matchup.in_(matchups))))
    votes = []
    latest: dict[str, dict[str, tuple[str, Verdict]]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: row.stored_at):
        verdict = Verdict.model_validate_json(row.record)
        record = verdict.vote().model_dump_json(exclude_defaults=True)
        votes.append({"verdict": row.key, "matchup": row.matchup, "stored_at": row.stored_at, "record": record})
        if verdict.outcome != "failed" and verdict.model_a != verdict.model_b:
            latest[row.matchup][verdict.judge] = row.key, verdict
    entries = [_entry(site, key, about[key], dict(by_judge.values())) for key, by_judge in latest.items()]
    fresh = [entry | {"sampled": False, "seats": 0} for entry in entries if entry["matchup"] not in queued]
    changed = [
        {"changed": entry["matchup"], **{name: entry[name] for name in ("verdict", "priority", "signals")}}
        for entry in entries
        if entry["matchup"] in queued
    ]
    with writing(site.database) as connection:
        insert_new(connection, VOTES, votes)
        insert_new(connection, QUEUE, [entry | {"mode": mode} for entry in fresh for mode in ("assisted", "blind")])
        if changed:
            connection.execute(QUEUE.update().where(QUEUE.c.matchup == bindparam("changed")), changed)


def _entry(site: Site, matchup: str, outline: Comparison, verdicts: dict[str, Verdict]) -> dict[str, object]:
    found = signals(list(verdicts.values()), site.settings.judging.close_margin)
    if outline.a.text == outline.b.text:
        found = {"identical": 1.0}
    lot = int(matchup[:12], 16) / 16**12  # a hash is as good as a draw, and is the same in every clone
    return {
        "matchup": matchup,
        "problem_id": outline.problem.id,
        "area": column_key(outline.problem.practice_area or ""),
        "pair": pair_key(outline.a.model, outline.b.model),
        "verdict": min(verdicts),
        # The lot breaks ties, which would otherwise follow the order of the models.
        "priority": priority(found) + lot / 1000,
        "signals": " ".join(found),
        "lot": lot,
    }
