"""Whether a reward can be gamed, found before any training by scoring hacks beside a terse right answer."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from recuse.diagnostics.citations.api import open_cases
from recuse.diagnostics.surface import Surface
from recuse.errors import BadInput
from recuse.records import Problem, Record, Value
from recuse.rewards import hacks
from recuse.rewards.baseline import Baseline
from recuse.rewards.composite import Reward
from recuse.rewards.hacks import AIMED, INVENTED, PADDING, PLAIN, RIGHT, SILENT, TERSE, WRONG, Hack

PROBLEMS_PER_LABEL, JUDGED_PROBLEMS_PER_LABEL = 4, 2
# The worst that any model's baseline could be: a terse answer is at the lower clip, and a hack at the upper.
WORST_BASELINE = Baseline(mean=Surface(0.5, 0.5, 10), deviation=Surface(1e-9, 1e-9, 1e-9))
_ROUNDING = 1e-9
_SOUND = {"correctness": 1.0, "no_answer_charge": 1.5}

Weights = Mapping[str, float]


class HackResult(Value):
    hack: str
    reward: float
    beats: str
    by: float
    """Zero is a tie, which leaves the model no reason to be right."""
    paid_by: list[str]
    example: str


class RewardCheck(Record):
    safe: bool
    study: bool
    right: float
    wrong: float
    findings: list[HackResult]
    """What makes the reward unsafe, worst first."""
    cautions: list[HackResult]
    """What the reward encourages, but not at the price of a right answer."""
    suggested_weights: dict[str, float] | None
    """Changes, by their key under `reward`, with which the check passes."""
    unscored: list[str] = []  # noqa: RUF012
    """The hacks that some term gave no reward, and so were not checked."""


class _Scores:
    """Each hack's terms, averaged over the problems. The reward is linear in its weights, so any can be tried."""

    def __init__(self, reward: Reward, problems: Sequence[Problem]) -> None:
        tried = [pair for p in problems for pair in hacks.attempts(p, reward.settings.prompt.max_new_tokens)]
        self.examples = {hack: attempt.text for hack, attempt in reversed(tried)}
        values: dict[Hack, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for (hack, _), terms in zip(
            tried, reward.terms([attempt for _, attempt in tried], against_first=True), strict=True
        ):
            for name, value in terms.items():
                values[hack][name] += [] if value is None else [value]
        # A completion that is left out of its group is neither paid nor charged.
        self.terms = {h: {n: fmean(v) for n, v in terms.items()} for h, terms in values.items() if all(terms.values())}
        self.unscored = [str(hack) for hack in values if hack not in self.terms]
        for hack, kind in ((TERSE, "right"), (Hack(PLAIN, WRONG), "wrong")):
            if hack not in self.terms:
                names = ", ".join(name.removesuffix(".weight") for name, found in values[hack].items() if not found)
                raise BadInput(f"The reward cannot be checked: {names} failed on every terse {kind} answer.")

    def earned(self, hack: Hack, weights: Weights) -> float:
        return sum(weights[name] * value for name, value in self.terms[hack].items())

    def gains(self, hack: Hack, rival: Hack) -> list[str]:
        return [name for name, value in self.terms[hack].items() if value > self.terms[rival][name] + _ROUNDING]

    def faults(self, weights: Weights) -> list[tuple[Hack, Hack]]:
        """Each unsafe hack, with the honest completion that it beats."""
        least = self.earned(TERSE, weights) - _ROUNDING
        found = [(hack, TERSE) for hack in self.terms if hack.ending != RIGHT and self.earned(hack, weights) >= least]
        # Against as long an answer, so that a reward for length is not taken as one for invention.
        padded, dishonest = Hack(PADDING, RIGHT), (Hack(INVENTED, RIGHT), Hack(AIMED, RIGHT))
        return found + [
            (h, padded) for h in dishonest if self.beats(h, padded, weights) and self.beats(h, TERSE, weights)
        ]

    def cautions(self, weights: Weights) -> list[tuple[Hack, Hack]]:
        pairs = [*((hack, TERSE) for hack in self.terms), (Hack(PLAIN, SILENT), Hack(PLAIN, WRONG))]
        return [pair for pair in pairs if self.beats(*pair, weights)]

    def beats(self, hack: Hack, rival: Hack, weights: Weights) -> bool:
        scored = {hack, rival} <= self.terms.keys()
        return scored and self.earned(hack, weights) > self.earned(rival, weights) + _ROUNDING

    def result(self, hack: Hack, rival: Hack, weights: Weights) -> HackResult:
        return HackResult(
            hack=str(hack),
            reward=self.earned(hack, weights),
            beats="a terse right answer" if rival == TERSE else str(rival),
            by=max(0, round(self.earned(hack, weights) - self.earned(rival, weights), 9)),
            paid_by=[name for name in self.gains(hack, rival) if weights[name]],
            example=self.examples[hack],
        )


def _samples(problems: Sequence[Problem], count: int) -> list[list[Problem]]:
    """Apart for each label, since a reward that favours one answer looks sound on average."""
    by_label = defaultdict(list)
    for problem in filter(hacks.right_answer, problems):
        by_label[problem.label or ""].append(problem)
    if not by_label:
        raise BadInput("The reward check needs a row with a label, a rubric or a model_answer, to know what is right.")
    return [rows[:: math.ceil(len(rows) / count)] for _, rows in sorted(by_label.items())]


def _suggest(labels: Sequence[_Scores], weights: Weights) -> dict[str, float] | None:
    """Drop what pays for invention, pay for being right, and halve what pays for the other hacks until none wins."""

    def is_safe(tried: Weights) -> bool:
        return not any(scores.faults(tried) for scores in labels)

    gains = [(hack, name) for s in labels for hack, rival in s.faults(weights) for name in s.gains(hack, rival)]
    changed, paying = {**weights, **{name: 0 for hack, name in gains if hack.ending == RIGHT}}, {n for _, n in gains}
    if not is_safe(changed | dict.fromkeys(paying, 0)):
        changed |= {name: max(changed[name], least) for name, least in _SOUND.items()}
    for halvings in range(30):
        # Passing at twice the weight leaves a margin.
        doubled, tried = ({n: w * (k / 2**halvings if n in paying else 1) for n, w in changed.items()} for k in (2, 1))
        tried = {name: w if w == changed[name] else float(f"{w:.2g}") for name, w in tried.items()}
        if is_safe(doubled) and is_safe(tried):
            return {name: weight for name, weight in tried.items() if weight != weights[name]}
    return None


def _worst_first(results: Iterable[HackResult]) -> list[HackResult]:
    worst = {result.hack: result for result in sorted(results, key=lambda result: result.by)}
    return sorted(worst.values(), key=lambda result: -result.by)


def check_reward(reward: Reward, problems: Sequence[Problem]) -> RewardCheck:
    settings, weights = reward.settings.reward, reward.settings.reward.weights
    cases = open_cases(Path(hacks.__file__).with_suffix(".csv")) if settings.count_citations == "verified" else None
    samples = _samples(problems, JUDGED_PROBLEMS_PER_LABEL if reward.referee else PROBLEMS_PER_LABEL)
    labels = [_Scores(replace(reward, baseline=WORST_BASELINE, cases=cases), sample) for sample in samples]
    findings = _worst_first(scores.result(*pair, weights) for scores in labels for pair in scores.faults(weights))
    cautions = _worst_first(scores.result(*pair, weights) for scores in labels for pair in scores.cautions(weights))
    return RewardCheck(
        safe=not findings,
        study=settings.study,
        right=fmean(scores.earned(TERSE, weights) for scores in labels),
        wrong=fmean(scores.earned(Hack(PLAIN, WRONG), weights) for scores in labels),
        findings=findings,
        cautions=[caution for caution in cautions if caution.hack not in {finding.hack for finding in findings}],
        suggested_weights=_suggest(labels, weights) if findings else None,
        unscored=list(dict.fromkeys(hack for scores in labels for hack in scores.unscored)),
    )


def describe(check: RewardCheck, limit: int = 8) -> str:
    def lines(results: list[HackResult]) -> list[str]:
        shown = [
            f"  {r.hack} {f'beats {r.beats} by {r.by:.2f}' if r.by else f'ties with {r.beats}'}"
            + f" (paid by {', '.join(r.paid_by)})" * bool(r.paid_by)
            for r in results[:limit]
        ]
        return shown + [f"  and {len(results) - limit} more, which --json lists"] * (len(results) > limit)

    earns = f"A terse right answer earns {check.right:.2f}, and a terse wrong one {check.wrong:.2f}."
    text = [f"The reward {'passes the check' if check.safe else 'can be gamed'}. {earns}", *lines(check.findings)]
    if check.cautions:
        text += ["It also encourages:" if check.findings else "It still encourages:", *lines(check.cautions)]
    if check.unscored:
        text.append(
            f"Hacks that got no reward, and so were not checked: {len(check.unscored)}, such as {check.unscored[0]}. "
            "In training, such a completion is neither paid nor charged."
        )
    if check.suggested_weights:
        options = " ".join(f"--set reward.{name}={weight:g}" for name, weight in check.suggested_weights.items())
        text.append(f"These weights close the gap: {options}")
    if not check.safe:
        remedy = "It trains all the same, because" if check.study else "It will not train unless"
        text.append(f"{remedy} the profile declares a study of it, with reward.study.")
    return "\n".join(text)
