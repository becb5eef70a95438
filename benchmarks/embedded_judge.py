"""The embedded judge on planted faults, and against the model-labelled scores of LAB runs.

    python benchmarks/embedded_judge.py DATA [--part tuning] [--entailment MODEL] [--rounds N] [--every N]

DATA holds lab/ and legalbench/. The first run has a small model answer 256 rows, which takes about two minutes more.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import judge_corpus
from other_faults import OTHER_FAULTS, UNSEEN_FAULTS
from scipy.stats import spearmanr
from statsmodels.stats.inter_rater import cohens_kappa

from recuse.data import lab
from recuse.diagnostics.intervals import wilson
from recuse.judging.embedded import EmbeddedJudge
from recuse.judging.faults import Planter
from recuse.judging.passages import Passages
from recuse.profiles import load_settings
from recuse.records import Comparison, Response

MIRROR = {"a": "b", "b": "a"}


def planted(problem, response, faults, rounds):
    """recuse's own faults, then those made in other ways."""
    others = OTHER_FAULTS | (UNSEEN_FAULTS if judge_corpus.in_part(problem, "heldout") else {})
    sources, seen = Passages(problem.documents), set()
    for number in range(rounds):
        rng = random.Random(f"{problem.id} {number}")
        planter = Planter(problem, response.text, sources, rng)
        texts = [("own", fault, planter.plant(fault)) for fault in faults]
        texts += [("other", name, plant(planter)) for name, plant in others.items()]
        for planter_name, fault, text in texts:
            if text and text not in seen:
                seen.add(text)
                yield planter_name, fault, response.model_copy(update={"text": text})


def measure_faults(judge, title, items, faults, rounds):
    outcomes, mirrored, condemned, started = defaultdict(Counter), Counter(), [], time.process_time()
    contradicted = []
    for problem, response in items:
        alone = judge.compare(Comparison(problem=problem, a=response, b=response))
        contradicted += [found for found in alone.findings if (found.side, found.status) == ("a", "contradicted")]
        condemned += [f"{response.model}: {alone.reasons}"] * (alone.outcome == "both_bad")
        for planter, fault, faulty in planted(problem, response, faults, rounds):
            comparison = Comparison(problem=problem, a=response, b=faulty)
            verdict, swapped = judge.compare(comparison), judge.compare(comparison.swap())
            is_mirror = swapped.outcome == MIRROR.get(verdict.outcome, verdict.outcome)
            mirrored[is_mirror and swapped.margin == -verdict.margin] += 1
            outcomes[planter, fault][verdict.outcome] += 1
            if alone.outcome != "both_bad" and not fault.startswith("CONTROL"):
                outcomes[planter, "ALL, of acceptable responses"][verdict.outcome] += 1
            outcomes[planter, "ALL"][verdict.outcome] += not fault.startswith("CONTROL")
            if not (problem.choices or fault.startswith("CONTROL")):
                is_split = verdict.outcome == "both_bad" and verdict.margin
                outcome = "ab"[verdict.margin > 0] if is_split else verdict.outcome
                outcomes[planter, "ALL, by the margin where both are bad"][outcome] += 1
    print(f"\n{title}: {len(items)} responses, {time.process_time() - started:.0f} CPU seconds")
    print(f"Mirrored: {mirrored[True]}/{mirrored.total()}. Found unacceptable with no fault planted: {len(condemned)}")
    for reasons in condemned:
        print(" ", reasons[:400])
    print(f"Found contradicted with no fault planted: {len(contradicted)} statements")
    for found in contradicted:
        print(f"  {found.claim!r:.300}\n    against {found.evidence!r:.300}")
    print("| Planter | Fault | Pairs | Sound wins | 95% | Faulty wins | Tie | Both bad |")
    for (planter, fault), counts in sorted(outcomes.items()):
        low, high = wilson(counts["a"], counts.total())
        sound = f"{counts['a']} ({counts['a'] / counts.total():.1%}) | {low:.0%} to {high:.0%}"
        cells = planter, fault, counts.total(), sound, counts["b"], counts["tie"], counts["both_bad"]
        print("|", " | ".join(map(str, cells)), "|")


def measure_agreement(judge, data, part):
    """A run's points are found by judging it against an empty response."""
    table, votes, shares = [[0, 0], [0, 0]], Counter(), []
    problems = [p for p in lab.read_tasks(data / "lab", "lab") if p.rubric and judge_corpus.in_part(p, part)]
    for problem in problems:
        runs = []
        for folder in sorted((data / "lab/results" / problem.task.rpartition("/")[2]).iterdir()):
            run = Response(problem_id=problem.id, model=folder.name, text=lab.read_deliverables(folder))
            results = json.loads((folder / "scores.json").read_bytes())["criteria_results"]
            verdict = judge.compare(Comparison(problem=problem, a=run.model_copy(update={"text": ""}), b=run))
            made = {c.description for c in verdict.criteria if c.axis == "coverage" and c.score > 0}
            labels = [
                (r["verdict"] == "pass", r["title"].strip() in made)
                for r in results
                if r["title"].strip() in problem.rubric
            ]
            for theirs, ours in labels:
                table[theirs][ours] += 1
            shares.append([sum(column) / len(labels) for column in zip(*labels, strict=True)])
            runs.append((run, shares[-1][0]))
        for (a, score_a), (b, score_b) in combinations(runs, 2):
            if score_a != score_b:
                outcome = judge.compare(Comparison(problem=problem, a=a, b=b)).outcome
                votes[
                    "same" if outcome == "ab"[score_b > score_a] else "opposite" if outcome in MIRROR else outcome
                ] += 1
    total = sum(map(sum, table))
    print(f"\nAgainst the model-labelled scores of {len(shares)} runs")
    print(
        f"Criteria: {(table[0][0] + table[1][1]) / total:.1%} of {total} agree, kappa {cohens_kappa(table).kappa:.2f}"
    )
    print(f"Counts, [label fail, pass][judge missed, made]: {table}")
    print(f"Runs' shares of points: Spearman {spearmanr(shares).statistic:.2f}. Winners of pairs: {dict(votes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["heldout", "tuning"], default="heldout")
    parser.add_argument("--entailment", help="another entailment model")
    parser.add_argument("--rounds", type=int, default=3, help="faults of each kind in each long response")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth response")
    parser.add_argument("--answers", type=Path, default=Path(tempfile.gettempdir(), "recuse-benchmark-answers.jsonl"))
    options = parser.parse_args()
    overrides = {"judges": {"embedded": {"entailment_model": options.entailment}}} if options.entailment else {}
    settings = load_settings(judge_corpus.ROOT / "configs", "default", overrides)
    judge, faults = EmbeddedJudge("embedded", frozenset(), settings.judges["embedded"]), settings.qualification.faults
    short = list(judge_corpus.answers(options.data, options.part, options.answers))[:: options.every]
    long = list(judge_corpus.memos(options.data, options.part))[:: options.every]
    measure_faults(judge, "Yes/no answers", short, faults, 1)
    measure_faults(judge, "Memos and spreadsheets", long, faults, options.rounds)
    measure_agreement(judge, options.data, options.part)


if __name__ == "__main__":
    main()
