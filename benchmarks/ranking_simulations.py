"""Checks the ratings' intervals, adaptive pairing and the bias test against simulated truth.

python benchmarks/ranking_simulations.py coverage|pairing|bias [--runs N]
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy.special import expit

import recuse
from recuse.config.rating import RatingSettings
from recuse.ranking.bradley_terry import CENTRE, ELO_PER_LOGIT, fit_ratings
from recuse.ranking.columns import to_votes
from recuse.ranking.likelihood import Games, maximise
from recuse.ranking.schedule import Schedule

MODELS = 12
A, B = np.triu_indices(MODELS, 1)
SIDES = np.eye(MODELS)[A] - np.eye(MODELS)[B]
EVEN = np.linspace(-200, 200, MODELS) / ELO_PER_LOGIT
PAIRING_DESIGNS = [(spacing, num_tasks) for spacing in ("even", "random") for num_tasks in (24, 48, 100)]


def names(count):
    return [str(number) for number in range(count)]


def fit(a, b, scores, weights):
    size = b.max() + 1
    return maximise(Games.between(a, b, scores, weights), size, np.zeros(size))[0]


def true_elo(strengths, task_spread):
    """What all-pairs judging gives on endless tasks, each of which moves every model by a normal amount."""
    a, b = np.triu_indices(len(strengths), 1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    chances = expit((strengths[a] - strengths[b])[:, None] + np.sqrt(2) * task_spread * nodes) @ weights / weights.sum()
    return CENTRE + ELO_PER_LOGIT * fit(a, b, chances, np.ones(len(a)))


def draw(rng, on_task, games):
    task, a, b = games
    return (rng.random(len(task)) < expit(on_task[task, a] - on_task[task, b])) * 1.0


def all_pairs(rng, on_task):
    games = np.array([np.repeat(np.arange(len(on_task)), len(A)), np.tile(A, len(on_task)), np.tile(B, len(on_task))])
    return games, draw(rng, on_task, games)


def adaptive(rng, on_task, settings):
    schedule, rounds, scores = Schedule(names(len(on_task)), names(MODELS), settings, int(rng.integers(2**32))), [], []
    for games in schedule.rounds(range(MODELS)):
        rounds.append(games)
        scores.append(draw(rng, on_task, games))
        schedule.record(games, scores[-1])
    return np.concatenate(rounds, axis=1), np.concatenate(scores)


def budget_of(matchups):
    return RatingSettings(target_elo=None, budget_per_model=matchups // MODELS)


def coverage(num_tasks, spread_elo, settings, runs):
    """The share of intervals that hold the truth. `settings` of None is all-pairs judging."""
    rng, spread, found = np.random.default_rng(0), spread_elo / ELO_PER_LOGIT, defaultdict(list)
    for _ in range(runs):
        strengths = rng.permutation(EVEN)
        on_task = strengths + rng.normal(0, spread, (num_tasks, MODELS))
        games, scores = adaptive(rng, on_task, settings) if settings else all_pairs(rng, on_task)
        (ratings,) = fit_ratings(*games, scores, prior_games=1)
        truth = true_elo(strengths, spread)
        error, rank, (best, worst) = ratings.elo - truth, 1 + np.argsort(np.argsort(-truth)), ratings.rank_ranges()
        found["ratings"].append(np.mean(abs(error) <= ratings.reach()))
        found["gaps"].append(np.mean(abs(error[A] - error[B]) <= ratings.gap_reach()[A, B]))
        found["ranks"].append(np.mean((best <= rank) & (rank <= worst)))
        found["if votes were independent"].append(np.mean(abs(error) <= 1.96 * np.sqrt(ratings.by_vote.diagonal())))
        found["stretch"].append(np.polyfit(truth, ratings.elo, 1)[0])
        found["match-ups"].append(len(scores))
    return {name: np.mean(values) for name, values in found.items()} | {"error": standard_error(found["ratings"])}


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def misordered(estimates, strengths):
    """Of the 66 pairs, for one run or a row of each. Equal ratings count as half."""
    lead = (estimates[..., A] - estimates[..., B]) * np.sign(strengths[..., A] - strengths[..., B])
    return np.sum(lead < -1e-6, axis=-1) + np.sum(abs(lead) <= 1e-6, axis=-1) / 2


def truths(spacing, runs):
    rng = np.random.default_rng(1)
    if spacing == "even":
        return np.array([rng.permutation(EVEN) for _ in range(runs)])
    return rng.uniform(EVEN[0], EVEN[-1], (runs, MODELS))


def errors_of_all_pairs(num_tasks, spacing, runs, repeats=20):
    """Where every pair meets equally often, the ratings are in the order of the total wins."""
    truth = truths(spacing, runs)
    wins = np.random.default_rng(2).binomial(num_tasks, expit(truth @ SIDES.T), (repeats, runs, len(A)))
    return misordered((wins - num_tasks / 2) @ SIDES, truth).mean(axis=0)


def errors_of_adaptive(matchups, pool, spacing, runs):
    """Each run's misordered pairs, and its share of intervals that miss. `pool` tasks are on offer."""
    rng, errors, misses = np.random.default_rng(3), [], []
    for truth in truths(spacing, runs):
        games, scores = adaptive(rng, np.tile(truth, (pool, 1)), budget_of(matchups))
        (ratings,) = fit_ratings(*games, scores, prior_games=1)
        errors.append(misordered(ratings.elo, truth))
        misses.append(np.mean(abs(ratings.elo - CENTRE - ELO_PER_LOGIT * (truth - truth.mean())) > ratings.reach()))
    return errors, misses


def break_even(errors, num_tasks, spacing, runs):
    """What half of `num_tasks` is, as a share of the tasks that all pairs need to make as few errors."""
    counts = np.round(num_tasks * np.array([2, 1.5, 1.25, 1, 0.75, 0.5])).astype(int)
    curve = [errors_of_all_pairs(count, spacing, runs).mean() for count in counts]
    return num_tasks / 2 / np.exp(np.interp(np.log(np.mean(errors)), np.log(curve), np.log(counts)))


CONTESTANTS = {"north-large": 70, "south-large": 50, "east": 0, "north-small": -40, "west": -80}
LABS = {name: name.partition("-")[0] for name in [*CONTESTANTS, "north-judge", "south-judge", "east-judge"]}
RATERS = ["north-judge", "south-judge", "east-judge", "person"]
CLOSE_CALL, TASK_SPREAD = 100 / ELO_PER_LOGIT, 100 / ELO_PER_LOGIT


def judged_votes(rng, num_tasks, favour=0.0, decisiveness=1.0):
    """Every rater votes on every match-up. In a share `favour` of close calls, north's judge picks north regardless."""
    models, (a, b) = np.array(list(CONTESTANTS)), np.triu_indices(len(CONTESTANTS), 1)
    on_task = np.array(list(CONTESTANTS.values())) / ELO_PER_LOGIT + rng.normal(
        0, TASK_SPREAD, (num_tasks, len(models))
    )
    task, a, b = np.repeat(np.arange(num_tasks), len(a)), np.tile(a, num_tasks), np.tile(b, num_tasks)
    lead, north = on_task[task, a] - on_task[task, b], np.char.startswith(models, "north")
    a_wins = rng.random((len(RATERS), len(task))) < expit(np.outer([decisiveness, 1, 1, 1], lead))
    swayed = (abs(lead) < CLOSE_CALL) & (north[a] != north[b]) & (rng.random(len(task)) < favour)
    a_wins[0] = np.where(swayed, north[a], a_wins[0])
    shown = {"task": task.astype(str), "model_a": models[a], "model_b": models[b]}
    columns = {name: cells.tolist() * len(RATERS) for name, cells in shown.items()}
    columns |= {"winner": np.where(a_wins, "a", "b").ravel().tolist(), "rater": np.repeat(RATERS, len(task)).tolist()}
    return to_votes("the simulation", range(a_wins.size), columns)


def bias(num_tasks, favour, decisiveness, runs):
    rng, found = np.random.default_rng(4), defaultdict(list)
    truth = dict(
        zip(CONTESTANTS, true_elo(np.array([*CONTESTANTS.values()]) / ELO_PER_LOGIT, TASK_SPREAD), strict=True)
    )
    for _ in range(runs):
        votes = judged_votes(rng, num_tasks, favour, decisiveness)
        judges = {judge.judge: judge for judge in recuse.bias(votes, LABS).judges}
        north = judges.pop("north-judge")
        found["north flagged"].append(bool(north.favours_own_lab))
        found["north's interval excludes 0"].append(north.low > 0 or north.high < 0)
        found["in close calls"].append(north.close_calls.low > 0 or north.close_calls.high < 0)
        found["others flagged"] += [bool(judge.favours_own_lab) for judge in judges.values()]
        for board, labs in (("recused", LABS), ("unrecused", None)):
            standings = recuse.rank(votes, raters=RATERS[:3], labs=labs).models
            found[f"{board} covers"] += [row.low <= truth[row.model] <= row.high for row in standings]
            found[f"{board} Elo error on north"] += [r.elo - truth[r.model] for r in standings if "north" in r.model]
    return {name: np.mean(values) for name, values in found.items()}


def show(title, figures):
    print(f"{title}: " + ", ".join(f"{name} {value:.3f}" for name, value in figures.items()), flush=True)


def report_coverage(runs):
    for num_tasks in (24, 200):
        budgets = (792,) if num_tasks == 24 else (792, 3300)
        designs = {"all pairs": None} | {f"adaptive, {count} match-ups": budget_of(count) for count in budgets}
        designs["adaptive, to a target"] = RatingSettings(target_elo=80 if num_tasks == 24 else 40)
        for spread in (0, 150):
            for design, settings in designs.items():
                show(f"{num_tasks} tasks, {spread} Elo by task, {design}", coverage(num_tasks, spread, settings, runs))


def show_errors(spacing, num_tasks, errors):
    figures = ", ".join(f"{name} {np.mean(e):.3f} ± {standard_error(e):.3f}" for name, e in errors.items())
    print(f"{spacing} spacing, {len(A) * num_tasks} match-ups, pairs misordered: {figures}", flush=True)


def report_pairing(runs):
    for spacing, num_tasks in PAIRING_DESIGNS:
        ours, misses = errors_of_adaptive(len(A) * num_tasks // 2, 10 * num_tasks, spacing, runs)
        errors = {
            "all pairs": errors_of_all_pairs(num_tasks, spacing, runs),
            "all pairs on half": errors_of_all_pairs(num_tasks // 2, spacing, runs),
            "adaptive on half": ours,
        }
        show_errors(spacing, num_tasks, errors)
        show("  adaptive", {"break-even": break_even(ours, num_tasks, spacing, runs), "coverage": 1 - np.mean(misses)})


def report_bias(runs):
    for num_tasks in (24, 80):
        for judge, favour, decisiveness in (("fair", 0, 1), ("fair but surer", 0, 3), ("partial", 0.5, 1)):
            show(f"{num_tasks} tasks, north's judge {judge}", bias(num_tasks, favour, decisiveness, runs))


if __name__ == "__main__":
    reports = {"coverage": report_coverage, "pairing": report_pairing, "bias": report_bias}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulation", choices=reports)
    parser.add_argument("--runs", type=int, default=300)
    arguments = parser.parse_args()
    reports[arguments.simulation](arguments.runs)
