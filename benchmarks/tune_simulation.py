"""How much of a judge's gap with simulated reviewers `recuse tune` closes. Nobody here is a real lawyer.

    python benchmarks/tune_simulation.py

Each world has a hidden rule: axis weights, a band for ties, and a bar for acceptable work. Five reviewers each vary the
weights, misread the margin, and sometimes answer at random. The judge sees each criterion with noise, and starts with
equal weights. The gap is the hidden rule's agreement on the judge's scores, less the untuned judge's, on new tasks.
"""

import argparse
import random
from statistics import fmean, median, stdev

from recuse.config.judges import JudgingSettings
from recuse.config.review import ReviewSettings
from recuse.judging.decision import Rule
from recuse.records import AXES, Criterion, Finding, Verdict
from recuse.review.fitting import Case, decide, fit_rule
from recuse.review.intake import priority, signals
from recuse.review.trial import try_refitting

CHOICES = ("a", "b", "tie", "both_bad")
SETTINGS = ReviewSettings()
MATCHUPS_PER_TASK = 10


def clipped(value, low=-1):
    return min(1, max(low, value))


class World:
    def __init__(self, seed, misreading=0.1, lapses=0.1):
        self.draw = draw = random.Random(seed)
        self.misreading, self.lapses = misreading, lapses
        weights = {axis: draw.lognormvariate(0, 1.2) for axis in AXES}
        self.hidden = Rule(
            axis_weights=weights, tie_margin=draw.uniform(0.02, 0.15), min_quality=draw.uniform(0.2, 0.5)
        )
        self.reviewers = [
            self.hidden.model_copy(
                update={"axis_weights": {a: w * draw.lognormvariate(0, 0.2) for a, w in weights.items()}}
            )
            for _ in range(5)
        ]
        self.count = 0

    def matchup(self):
        """The judge's verdict, and a reviewer's choice."""
        draw, self.count = self.draw, self.count + 1
        lead = draw.gauss(0, 0.15)
        leads = {axis: lead + draw.gauss(0, 0.45) for axis in AXES}
        axes = [*AXES, *draw.choices(AXES, k=draw.randint(0, 5))]
        true = [
            Criterion(axis=axis, description=axis, score=clipped(leads[axis] + draw.gauss(0, 0.15))) for axis in axes
        ]
        qualities = [draw.betavariate(5, 2.5) for _ in "ab"]
        findings = [
            Finding(side=side, claim="", status="contradicted", critical=True) for side in "ab" if draw.random() < 0.03
        ]
        reviewer = draw.choice(self.reviewers)
        choice = reviewer.outcome(reviewer.margin(true) + draw.gauss(0, self.misreading), findings, *qualities)
        seen = [each.model_copy(update={"score": clipped(each.score + draw.gauss(0, 0.15))}) for each in true]
        quality_a, quality_b = (clipped(quality + draw.gauss(0, 0.05), 0) for quality in qualities)
        margin = Rule().margin(seen)
        verdict = Verdict(
            problem_id=f"task {self.count // MATCHUPS_PER_TASK}",
            model_a=f"model {self.count % MATCHUPS_PER_TASK}",
            model_b="model x",
            judge="simulated",
            judge_version="1",
            outcome=Rule().outcome(margin, findings, quality_a, quality_b),
            margin=margin,
            criteria=seen,
            findings=findings,
            quality_a=quality_a,
            quality_b=quality_b,
        )
        return Case(verdict, draw.choice(CHOICES) if draw.random() < self.lapses else choice, "blind", str(self.count))

    def reviewed(self, count, random_share):
        """Out of six times as many match-ups, those that the queue would hand out."""
        cases = [self.matchup() for _ in range(6 * count)]
        self.draw.shuffle(cases)
        drawn, close = round(count * random_share), JudgingSettings().close_margin
        rest = sorted(cases[drawn:], key=lambda case: -priority(signals([case.verdict], close)))
        return [*cases[:drawn], *rest[: count - drawn]]


def tuned(cases):
    return fit_rule(cases, Rule()) if try_refitting(cases, Rule(), SETTINGS.confidence).better else None


def agreement(rule, cases):
    return fmean(decide(rule, case.verdict) == case.choice for case in cases)


def closure(label, seeds, reviews, random_share, **noise):
    rows = []
    for seed in seeds:
        world = World(seed, **noise)
        rule = tuned(world.reviewed(reviews, random_share))
        new = [world.matchup() for _ in range(1000)]
        rows.append((*(agreement(each, new) for each in (Rule(), rule or Rule(), world.hidden)), bool(rule)))
    before, after, best, adopted = map(fmean, zip(*rows, strict=True))
    closed = (after - before) / (best - before)
    error = stdev(a - b - closed * (h - b) for b, a, h, _ in rows) / len(rows) ** 0.5 / (best - before)
    print(
        f"{label}: agreement {before:.3f} -> {after:.3f}, hidden rule {best:.3f}. Gap closed {closed:.0%} "
        f"(+-{2 * error:.0%}), {median((a - b) / (h - b) for b, a, h, _ in rows if h > b):.0%} in the median world. "
        f"Adopted in {adopted:.0%} of {len(rows)} worlds, and worse in {sum(a < b for b, a, _, _ in rows)}.",
        flush=True,
    )


def random_reviews(label, seeds, choices):
    adopted = 0
    for seed in seeds:
        world = World(seed)
        cases = [
            case._replace(choice=world.draw.choice(choices)) for case in world.reviewed(100, SETTINGS.random_share)
        ]
        adopted += tuned(cases) is not None
    print(f"{label}: adopted in {adopted} of {len(seeds)} worlds.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=2000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.worlds)
    closure("100 reviews from the queue", seeds, 100, SETTINGS.random_share)
    closure("100 reviews drawn at random", seeds, 100, 1)
    closure(
        "100 reviews from the queue, with twice the noise",
        seeds,
        100,
        SETTINGS.random_share,
        misreading=0.2,
        lapses=0.2,
    )
    seeds = range(seeds.start, seeds.start + 2 * options.worlds)
    random_reviews("Random reviews", seeds, CHOICES)
    random_reviews("Random reviews that only choose A or B", seeds, "ab")


if __name__ == "__main__":
    main()
