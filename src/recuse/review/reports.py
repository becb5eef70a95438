"""The study and the tuning, in words for a terminal."""

from collections.abc import Iterator, Sequence

from recuse.judging.report import dollars
from recuse.review.study import Figures, Study
from recuse.review.tune import Tuned

_QUESTIONS = {
    "criteria": "assisted, accept the criteria",
    "choice": "assisted, accept the choice",
    "reasoning": "assisted, accept the reasoning",
    "blind_choice": "blind, make the same choice",
}


def describe_study(study: Study) -> str:
    return "\n".join(
        [
            *_figures("The random sample", study.sample),
            *_figures("All reviews, in which hard cases come first", study.all),
        ]
    )


def _figures(title: str, figures: Figures) -> Iterator[str]:
    yield f"{title}: {figures.reviews:,}"
    for name, rate in figures.acceptance:
        if rate.reviews:
            interval = "" if rate.low is None else f" ({rate.low:.0%} to {rate.high:.0%})"
            yield f"  {_QUESTIONS[name]}: {rate.share:.0%} of {rate.reviews:,}{interval}"
    if figures.judge_on_panel:
        kappa = figures.judge_on_panel.added.fleiss_kappa
        alone, joined = ("undefined" if value is None else f"{value:.2f}" for value in (kappa.before, kappa.after))
        yield f"  Fleiss' kappa of blind panels: {alone}, and {joined} with the judge"
    for mode, found in figures.disagreements.items():
        if found.counts:
            counts = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in found.counts.items())
            yield f"  {mode} disagreements (model-labelled): {counts}"


def describe_tuning(results: Sequence[Tuned], min_reviews: int, cost_usd: float | None) -> str:
    lines = [line for tuned in results for line in _tuned(tuned, min_reviews)]
    return "\n".join(lines if cost_usd == 0 else [*lines, f"Cost: {dollars(cost_usd)}."])


def _tuned(tuned: Tuned, min_reviews: int) -> Iterator[str]:
    yield f"{tuned.judge}: {tuned.reviews:,} reviews"
    if not tuned.trials:
        yield f"  It takes {min_reviews} to tune a judge (review.min_reviews)."
    for name, trial in tuned.trials.items():
        yield f"  The new {name} {'passes' if trial.better else 'fails'}: {trial.why}."
        for e in trial.evidence:
            yield f"    {e.mode}: {e.before:.0%} -> {e.after:.0%} agreement, on {e.reviews} reviews of {e.tasks} tasks"
    if tuned.draft:
        yield f"  The draft is {tuned.draft}. Lawyers can edit it; then try it with `recuse tune --from`."
    if tuned.better:
        rule = tuned.tuning.rule
        yield "  Weights: " + (", ".join(f"{axis} {w:.2f}" for axis, w in rule.axis_weights.items()) or "equal")
        yield f"  A tie within {rule.tie_margin:.2f}; unacceptable under a quality of {rule.min_quality:.2f}."
    if not tuned.adopted:
        yield "  The judge is left as it is."
        return
    yield f"  Adopted version {tuned.version} in place of {tuned.version_before}. The next run uses {tuned.file}."
    if tuned.tuning.examples:
        yield "  Its examples quote tasks and responses. Read them before you commit the file."
