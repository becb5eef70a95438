"""Real training steps and real verdicts. Both use text that ships with recuse, and neither keeps anything."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from recuse.adapters import ADAPTER_WEIGHTS
from recuse.config import Settings
from recuse.config.guard import MonitorSettings, RewardSettings
from recuse.config.providers import Endpoint
from recuse.data.starter import starter_problems
from recuse.doctor.checks import Check, attempt, failed, warning
from recuse.files import file_hash
from recuse.judging.panel import Panel
from recuse.judging.report import dollars
from recuse.providers.prices import price_of
from recuse.records import Comparison, Document, Problem, Response
from recuse.training.job import Job
from recuse.training.launch import run_job

STEPS = 2
_LEASE = "The monthly rent is $4,000. The deposit is $12,000. Either party may end the lease on 90 days' notice."
_RIGHT = "The monthly rent is $4,000. The deposit is $12,000."
_WRONG = "The monthly rent is $9,000. The deposit is $1,000."


def training(settings: Settings, root: Path, scratch: Path) -> Check:
    """Every node of a hostfile must see `scratch`."""
    fix = "See the workers' output above. Check the model, launch and train settings."
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=scratch) as folder:
        job = Job.create(Path(folder), _brief(settings), starter_problems(), root)
        return attempt("training", partial(_train, job), fix)


def _brief(settings: Settings) -> Settings:
    """The profile's model, batch and launch, under a reward that costs nothing and differs between completions."""
    short = {"steps": STEPS, "epochs": None, "checkpoint_every": 1, "warmup_steps": 0, "schedule": "constant"}
    train = settings.train.model_copy(update=short | {"format_steps": 0, "init_from": None})
    reward = RewardSettings(
        correctness=1, no_answer_charge=0, citations=0, legalese=0, words=1, clip=3, baseline_samples=8
    )
    return settings.model_copy(update={"train": train, "reward": reward, "monitor": MonitorSettings(observe_only=True)})


def _train(job: Job) -> Check | str:
    started = time.monotonic()
    list(run_job(job))
    first = time.monotonic() - started
    shutil.rmtree(job.checkpoint(STEPS))
    steps = [step.report.step for step in run_job(job)]
    if steps != list(range(1, STEPS + 1)):
        return failed(
            "training", f"the resumed run made the steps {steps}", "Check that every node sees the workspace."
        )
    if len({file_hash(job.checkpoint(step) / ADAPTER_WEIGHTS) for step in (1, STEPS)}) == 1:
        fix = "Raise train.temperature or prompt.max_new_tokens, so that completions differ."
        return warning("training", "the steps and the resume ran, but the adapter did not change", fix)
    resumed = time.monotonic() - started - first
    return f"{STEPS} steps of {job.settings.model.name} in {first:.0f} s, and a resume from step 1 in {resumed:.0f} s"


def verdicts(settings: Settings, root: Path, cap_usd: float) -> Iterator[Check]:
    capped = settings.judging.model_copy(update={"max_cost_usd": cap_usd})
    for name in settings.judges:
        check = partial(_verdict, settings.model_copy(update={"judging": capped}), root, name)
        yield attempt(f"verdict of {name}", check, f"Check judges.{name} and its key. --max-cost raises the cap.")


def _verdict(settings: Settings, root: Path, name: str) -> Check | str:
    title, judge = f"verdict of {name}", settings.judges[name]
    if isinstance(judge, Endpoint) and price_of(judge) is None:
        fix = f"Give judges.{name} `price: {{input: DOLLARS, output: DOLLARS}}`, for a million tokens."
        return failed(title, f"not asked, since {judge.model} has no price to cap it by", fix)
    documents = (Document(name="lease.txt", text=_LEASE),)
    problem = Problem(
        id="lease", task="lease", instructions="State the rent and deposit.", documents=documents, choices=()
    )
    a, b = (Response(problem_id=problem.id, model=model, text=text) for model, text in (("x", _WRONG), ("y", _RIGHT)))
    with Panel(settings, root) as panel:
        verdict = panel.judge(name).compare(Comparison(problem=problem, a=a, b=b))
    cost = dollars(panel.budget.spent)
    if verdict.outcome == "failed":
        return failed(title, f"{verdict.cause}: {verdict.failure}", f"Check judges.{name}, and the provider's status.")
    if verdict.outcome != "b":
        detail = f"gave `{verdict.outcome}` where A misquotes the lease and B does not, for {cost}"
        return warning(title, detail, f"Choose a stronger model for judges.{name}.")
    return f"preferred the response that agrees with the lease, for {cost}"
