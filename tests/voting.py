"""Votes and verdicts for the ranking tests."""

import csv
import json
import runpy
from types import SimpleNamespace

import numpy as np
from scipy.special import expit
from support import ROOT, invoke

from recuse.records import Criterion, Finding, Preference, Verdict

simulations = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/ranking_simulations.py")))


def votes(outcomes, a="x", b="y", rater="j", **fields):
    """One vote on each of as many tasks. A dash is no vote."""
    return [
        Preference(**{"task": str(task), "model_a": a, "model_b": b, "winner": winner, "rater": rater, **fields})
        for task, winner in enumerate(outcomes)
        if winner != "-"
    ]


def by_model(standings):
    return {standing.model: standing for standing in standings}


def gap(standings, model="x", other="y"):
    return by_model(standings)[model].elo - by_model(standings)[other].elo


def write_table(path, rows):
    rows = [row.model_dump(exclude_none=True) if isinstance(row, Preference) else row for row in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def run_json(*arguments, status=0):
    done = invoke(*arguments, "--json")
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def verdict(task, a, b, outcome, **fields):
    defaults = {"judge": "j", "judge_version": "1"}
    return Verdict(problem_id=task, model_a=a, model_b=b, outcome=outcome, **defaults | fields)


class RatedJudge:
    """Draws each verdict from the models' ratings, the same every time. The stronger has the worse style."""

    def __init__(self, ratings):
        self.ratings, self.asked = ratings, []

    def __call__(self, matchups):
        self.asked += [(task, *sorted(pair)) for task, *pair in matchups]
        return [self._verdict(task, *sorted(pair)) for task, *pair in matchups]

    def _verdict(self, task, a, b):
        rng = np.random.default_rng(list(f"{task} {a} {b}".encode()))
        lead = (self.ratings[b] - self.ratings[a]) / 173.7
        accuracy, style = (2 * expit(sign * lead + rng.logistic()) - 1 for sign in (1, -1))
        criteria = [
            Criterion(axis="accuracy", description="States the notice period", score=accuracy),
            Criterion(axis="style", description="Uses headings", score=style),
        ]
        finding = Finding(side="a", claim="Notice is 30 days.", status="supported", evidence="thirty days' notice")
        details = {"criteria": criteria, "findings": [finding], "margin": accuracy}
        lengths = {"length_a": int(rng.integers(50, 200)), "length_b": int(rng.integers(50, 200))}
        return verdict(task, a, b, "b" if accuracy > 0 else "a", **details, **lengths)
