"""Makes a better version of a judge from lawyers' reviews, or leaves it as it is.

The rule is refitted first, which costs nothing. An API judge's new guidance must then improve on that.
"""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from recuse.config.judges import GrmJudgeSettings
from recuse.data.permissions import Permissions
from recuse.formats.tables import column_key
from recuse.judging.panel import Panel
from recuse.judging.tuning import Tuning, tuning_of, tuning_path
from recuse.providers.messages import permits
from recuse.records import Comparison, Outcome, Value, Verdict
from recuse.review.fitting import Case, decide, fit_rule
from recuse.review.guidance import MAX_CORRECTIONS, draft_guidance, is_correction
from recuse.review.site import Site
from recuse.review.trial import Attempt, Trial, is_held_out, try_refitting, weigh
from recuse.store.matchups import load_matchup
from recuse.store.reviews import Reviewed, other_side
from recuse.store.verdicts import Verdicts

logger = logging.getLogger(__name__)


class Tuned(Value):
    judge: str
    reviews: int
    adopted: bool = False
    trials: dict[str, Trial] = {}  # noqa: RUF012
    """Of the `rule`, the `guidance`, or a `file`."""
    tuning: Tuning
    version_before: str | None = None
    version: str | None = None
    file: Path | None = None
    run_id: str | None = None
    draft: Path | None = None
    """Guidance that was drafted, adopted or not."""

    @property
    def better(self) -> bool:
        return any(trial.better for trial in self.trials.values())


class Tuner:
    def __init__(self, site: Site, panel: Panel, name: str, reviews: Sequence[Reviewed]) -> None:
        self._site, self._panel, self._name, self._reviews = site, panel, name, reviews
        self._judge, self._settings = site.settings.judges[name], site.settings.review
        self._permissions = Permissions(site.workspace)
        self._present = tuning_of(name, self._judge, site.workspace.root)
        self._cases = [case for reviewed in reviews if (case := self._case(reviewed))]

    def tune(self, *, guidance: bool = True) -> Tuned:
        if len(self._cases) < self._settings.min_reviews:
            return self._result(self._present, {})
        best, draft = self._present, None
        trials = {"rule": try_refitting(self._cases, best.rule, self._settings.confidence)}
        if trials["rule"].better:
            best = best.model_copy(update={"rule": fit_rule(self._cases, best.rule)})
        if guidance and (drafted := self._draft(best)):
            if not (draft := self._archived(drafted, "draft")).exists():  # one that does may have been edited
                drafted.write(draft)
            trials["guidance"] = self._try(drafted, best)
            best = drafted if trials["guidance"].better else best
        return self._result(best, trials, draft)

    def try_file(self, path: Path) -> Tuned:
        candidate = Tuning.read(path)
        if len(self._cases) < self._settings.min_reviews:
            return self._result(self._present, {})
        trial = self._try(candidate, self._present)
        return self._result(candidate if trial.better else self._present, {"file": trial})

    def adopt(self, tuned: Tuned) -> Tuned:
        """MLflow is opened first, so that a judge does not change unrecorded."""
        from recuse.tracking import Tracker

        with Tracker(self._site.workspace).start(f"tune {self._name}") as run:
            path = tuning_path(self._name, self._judge, self._site.workspace.root)
            if path.exists():
                shutil.copy(path, self._archived(self._present))
            tuned.tuning.write(path)
            run.log_params(tuned.model_dump(include={"judge", "reviews", "version_before", "version"}))
            run.log_params({"rule": tuned.tuning.rule.model_dump()})
            run.log_metrics({name: {e.mode: e.model_dump() for e in t.evidence} for name, t in tuned.trials.items()})
            run.tag({"recuse.judge": self._name, "recuse.judge_version": tuned.version})
            run.attach(path)
        return tuned.model_copy(update={"adopted": True, "file": path, "run_id": run.id})

    def _result(self, best: Tuning, trials: dict[str, Trial], draft: Path | None = None) -> Tuned:
        before, after = (self._panel.judge(self._name, t).version if trials else None for t in (self._present, best))
        return Tuned(
            judge=self._name,
            reviews=len(self._cases),
            trials=trials,
            tuning=best,
            version_before=before,
            version=after,
            draft=draft,
        )

    def _archived(self, tuning: Tuning, kind: str = "replaced") -> Path:
        folder = self._site.workspace.state / "tuning"
        folder.mkdir(exist_ok=True)
        return folder / f"{column_key(self._name)}-{kind}-{tuning.fingerprint[:8]}.yaml"

    def _case(self, reviewed: Reviewed) -> Case | None:
        """The review against this judge's latest verdict on the match-up, whichever verdict was shown."""
        verdict = next((v for v in Verdicts(self._site.database).on(reviewed.matchup) if v.judge == self._name), None)
        if verdict is None:
            return None
        choice = reviewed.outcome if verdict.model_a == reviewed.verdict.model_a else other_side(reviewed.outcome)
        return Case(verdict, choice, reviewed.mode, reviewed.matchup)

    def _may_send(self, matchup: str) -> bool:
        providers = self._comparison(matchup).problem.providers
        return isinstance(self._judge, GrmJudgeSettings) and permits(providers, self._judge.destination)

    def _comparison(self, matchup: str, model_a: str = "") -> Comparison:
        stored = load_matchup(self._site.database, matchup, model_a)
        return stored.model_copy(update={"problem": self._permissions.restrict(stored.problem)})

    def _draft(self, present: Tuning) -> Tuning | None:
        if not isinstance(self._judge, GrmJudgeSettings):
            return None
        own = [r for r in self._reviews if r.verdict.judge == self._name and not is_held_out(r.verdict.problem_id)]
        chosen = [r for r in own if is_correction(r) and self._may_send(r.matchup)][-MAX_CORRECTIONS:]
        if not chosen:
            return None
        logger.info("Drafting guidance for %s from %d corrections.", self._name, len(chosen))
        corrections = [(r, self._comparison(r.matchup, r.models[0])) for r in chosen]
        chat, axes = self._panel.chat(self._judge), self._site.settings.judging.axes
        drafted = draft_guidance(chat, corrections, present, axes, self._settings.max_examples)
        return drafted if drafted != present else None

    def _try(self, candidate: Tuning, baseline: Tuning) -> Trial:
        cases = [case for case in self._cases if is_held_out(case.task)]
        if self._reads_differently(candidate):
            latest = dict.fromkeys(case.matchup for case in reversed(cases))
            tried = set(list(filter(self._may_send, latest))[: self._settings.max_rejudged])
            cases = [case for case in cases if case.matchup in tried]
        before, after = self._outcomes(baseline, cases), self._outcomes(candidate, cases)
        attempts = [Attempt(case, before[case.matchup], after[case.matchup]) for case in cases]
        return weigh([a for a in attempts if "failed" not in (a.before, a.after)], self._settings.confidence)

    def _reads_differently(self, tuning: Tuning) -> bool:
        told = tuning.guidance, tuning.examples
        return isinstance(self._judge, GrmJudgeSettings) and told != (self._present.guidance, self._present.examples)

    def _outcomes(self, tuning: Tuning, cases: Sequence[Case]) -> dict[str, Outcome]:
        """Stored scores serve, unless an API judge is now told something else than it was for them."""
        verdicts = {case.matchup: case.verdict for case in cases}
        if isinstance(self._judge, GrmJudgeSettings):
            judge, current = (self._panel.judge(self._name, each) for each in (tuning, self._present))
            is_new = self._reads_differently(tuning)
            stale = [
                m for m, v in verdicts.items() if (is_new or v.judge_version != current.version) and self._may_send(m)
            ]

            def again(matchup: str) -> Verdict:
                return judge.compare(self._comparison(matchup, verdicts[matchup].model_a))

            verdicts |= zip(stale, self._panel.run(self._name, "judging held-out tasks", again, stale), strict=True)
        return {key: "failed" if v.outcome == "failed" else decide(tuning.rule, v) for key, v in verdicts.items()}
