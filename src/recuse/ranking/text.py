"""Results as plain tables for a terminal."""

from collections.abc import Sequence
from typing import Any

from recuse.ranking.agreement import Agreement, Change, PanelAgreement
from recuse.ranking.bias import Bias, JudgeBias, Lift
from recuse.ranking.results import Gain, Ranking, Standing
from recuse.terminal import aligned, printable

MAX_PAIRS = 30
_FAVOUR = {
    True: " It favours its own lab.",
    None: " It lifts its own lab, but the votes cannot tell favour from decisiveness.",
    False: "",
}
_COEFFICIENTS = {
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "unanimity": "Unanimity",
    "raw_agreement": "Raw agreement",
}


def _joined(*blocks: str) -> str:
    return printable("\n\n".join(filter(None, blocks)))


def _ranged(value: float | None, low: float | None, high: float | None, form: str) -> str:
    if value is None:
        return "undefined"
    return f"{value:{form}} ({'not enough data' if low is None else f'{low:{form}} to {high:{form}}'})"


def _field(result: Any, name: str) -> str:
    return _ranged(getattr(result, name), getattr(result, f"{name}_low"), getattr(result, f"{name}_high"), ".3f")


def _elo(row: Standing | Gain) -> str:
    return _ranged(row.elo, row.low, row.high, "+.0f" if isinstance(row, Gain) else ".0f")


def _marked(row: Standing | None, group: int = 1) -> str:
    """`group` is the one that goes without saying."""
    return f"{row.elo:.0f}{'*' * row.one_sided}{f' [group {row.group}]' * (row.group != group)}" if row else ""


def ranking_text(ranking: Ranking) -> str:
    upcoming = "\n".join(f"Judge next: {one} against {other}" for one, other in ranking.next_pairs)
    return _joined(*_groups(ranking), _axes(ranking), _progress(ranking), _counts(ranking), upcoming, *ranking.notes)


def _groups(ranking: Ranking) -> list[str]:
    variants = {"length-controlled": ranking.length_controlled, "by margin": ranking.by_margin}
    others = {title: {row.model: row for row in rows} for title, rows in variants.items() if rows}
    blocks = []
    for group in range(1, len(ranking.groups) + 1):
        rows: list[Sequence[object]] = [["rank", "model", "Elo (95%)", *others, "won", "lost", "tied", "both bad"]]
        for row in (row for row in ranking.models if row.group == group):
            ranks = "-".join(map(str, sorted({row.best_rank, row.worst_rank})))
            ratings = [_elo(row) + "*" * row.one_sided, *(_marked(o.get(row.model), group) for o in others.values())]
            rows.append([ranks, row.model, *ratings, row.wins, row.losses, row.ties, row.both_bad])
        blocks.append(f"Group {group}\n" * (len(ranking.groups) > 1) + aligned(rows))
    if len(blocks) > 1:
        blocks.append("No games link the groups. Ratings and ranks compare only within one.")
    if any(row.one_sided for rows in (ranking.models, *ranking.axes.values()) for row in rows):
        blocks.append("* Alone or with others, it won or lost every game with the rest, so the prior sets the gap.")
    if any(row.low is None for row in ranking.models):
        blocks.append("An interval needs votes on at least two tasks, not all of them ties.")
    return blocks


def _axes(ranking: Ranking) -> str:
    axes = [{row.model: row for row in rows} for rows in ranking.axes.values()]
    models = dict.fromkeys([*(row.model for row in ranking.models), *(model for axis in axes for model in axis)])
    rows = [[model, *(_marked(axis.get(model)) for axis in axes)] for model in models]
    return aligned([["by axis", *ranking.axes], *rows]) if axes else ""


def _progress(ranking: Ranking) -> str:
    lines = []
    for row in ranking.checkpoints:
        lines.append(f"{row.model} against {row.base}: {_elo(row.gain) if row.gain else 'no games link them'}")
        lines += [f"  regression on {axis}: {_elo(row.axes[axis])}" for axis in row.regressions]
    return "\n".join(lines)


def _counts(ranking: Ranking) -> str:
    causes = ", ".join(f"{cause}: {count:,}" for cause, count in ranking.failures.items())
    failed = f"{ranking.failed:,}{f' ({causes})' * bool(causes)}"
    lines = [
        f"Votes: {ranking.judged:,}. Tasks: {ranking.num_tasks:,}. Failed: {failed}. Flipped: {ranking.flipped:,}."
    ]
    for title, pairs in (("", ranking.double_judged), (" above a margin of 0.05", ranking.double_judged_clear)):
        if pairs.matchups:
            lines.append(f"Two raters agree{title}: {_field(pairs, 'agreement')}, on {pairs.matchups:,} match-ups.")
    return "\n".join(lines)


def agreement_text(result: Agreement) -> str:
    panels: dict[str, PanelAgreement] = {"all models": result}
    if result.top:
        panels["among " + ", ".join(result.top.models)] = result.top
    overall = [["", *panels], ["Match-ups with two votes or more", *(f"{p.matchups:,}" for p in panels.values())]]
    overall += [[title, *(_field(panel, name) for panel in panels.values())] for name, title in _COEFFICIENTS.items()]
    pairs = [
        [" and ".join(pair.raters), pair.shared, _field(pair, "cohen_kappa"), _field(pair, "raw_agreement")]
        for pair in sorted(result.pairs, key=lambda pair: -pair.shared)[:MAX_PAIRS]
    ]
    judges = [
        [row.judge, row.matchups, _change(row.added.fleiss_kappa), _change(row.substituted.raw_agreement)]
        for row in result.judges
    ]
    return _joined(
        aligned(overall),
        result.reason or "",
        aligned([["raters", "shared", "Cohen's kappa", "raw agreement"], *pairs]) if pairs else "",
        f"These are the {MAX_PAIRS} pairs that share most. --json has all." * (len(result.pairs) > MAX_PAIRS),
        aligned([["judge", "match-ups", "kappa when added", "raw agreement in another's place"], *judges])
        if judges
        else "",
        *(f"The votes of {pool or 'unnamed raters'} are taken as those of several people." for pool in result.pools),
        *result.notes,
    )


def _change(change: Change) -> str:
    before, after = ("undefined" if value is None else f"{value:.3f}" for value in (change.before, change.after))
    return f"{before} to {after}: {_ranged(change.change, change.change_low, change.change_high, '+.3f')}"


def bias_text(result: Bias) -> str:
    legend = "A lift is the judge's share of the win for a side, less the share from disinterested raters."
    return _joined(*map(_judge, result.judges), legend, *result.notes)


def _judge(judge: JudgeBias) -> str:
    family = Lift(matchups=judge.family_matchups, lift=judge.family_bias, low=judge.low, high=judge.high)
    lifts = {"lift for the longer": judge.length_bias} if judge.length_bias.matchups else {}
    lifts["lift for its own lab"] = family
    if family.matchups:
        lifts |= {"  in close calls": judge.close_calls, "  beyond its decisiveness": judge.beyond_decisiveness}
        lifts |= {f"  for {model}": lift for model, lift in judge.models.items()}
    rows = [["  chooses the first", _field(judge, "first_position_share"), ""]]
    if judge.flip_rate is not None:
        rows.append(["  flips with the order", f"{judge.flip_rate:.3f}", ""])
    if judge.longer_share is not None:
        rows.append(["  chooses the longer", _field(judge, "longer_share"), ""])
    for title, lift in lifts.items():
        rows.append([f"  {title}", _ranged(lift.lift, lift.low, lift.high, "+.3f"), f"{lift.matchups:,} match-ups"])
    verdict = _FAVOUR[judge.favours_own_lab]
    return f"{judge.judge} ({', '.join(judge.labs)}), {judge.votes:,} votes.{verdict}\n{aligned(rows)}"
