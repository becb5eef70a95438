"""A profile's judges, ready to sit, and what they share: a budget, stored work, MCP servers and a table of cases."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import Engine

from recuse.config import Settings
from recuse.config.judges import GrmJudgeSettings
from recuse.config.providers import Endpoint
from recuse.diagnostics.citations.api import CaseSource, open_cases
from recuse.errors import BadInput
from recuse.judging.fingerprints import content_hash
from recuse.judging.grm.agent import Agent
from recuse.judging.grm.judge import GrmJudge, Tracer
from recuse.judging.grm.servers import Servers
from recuse.judging.grm.sources import Sources
from recuse.judging.recusal import labs_of
from recuse.judging.tuning import Tuning, tuning_of
from recuse.judging.workers import Job, run_jobs
from recuse.providers.budget import Budget
from recuse.providers.chat import SEARCHING_PROVIDERS, Chat
from recuse.providers.line import check_permitted
from recuse.records import AXES, Judge, Problem
from recuse.store.work import Work

logger = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

WORKERS_PER_CALL = 4
"""Most match-ups wait on a rubric or a fact-check that another is making, so more are open than calls are allowed."""


class Panel:
    """Safe to call from threads. Paths in the settings start at `root`. Without a database, no work outlasts it."""

    def __init__(
        self, settings: Settings, root: Path, engine: Engine | None = None, trace: Tracer | None = None
    ) -> None:
        self.settings, self._root = settings, root
        self._trace = trace if settings.judging.traces else None
        self.budget = Budget(settings.judging.max_cost_usd)
        self.work = Work(engine, self.budget.sleep)
        self.servers = Servers(settings.judging.mcp_servers)
        self._cases_path = root / settings.judging.cases if settings.judging.cases else None
        self._chats: dict[Endpoint, Chat] = {}
        self._judges: dict[tuple[str, str | None], Judge] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.budget.stop("The judges have been dismissed.")  # after an interrupt, threads may still be retrying
        self.servers.close()
        for chat in self._chats.values():
            chat.line.close()

    def judge(self, name: str, tuning: Tuning | None = None) -> Judge:
        """With `tuning`, the judge as it would be with that in place of its own."""
        with self._lock:
            if (key := (name, tuning.fingerprint if tuning else None)) not in self._judges:
                self._judges[key] = self._build(name, tuning or tuning_of(name, self.settings.judges[name], self._root))
            return self._judges[key]

    def chat(self, endpoint: Endpoint) -> Chat:
        with self._lock:
            if endpoint not in self._chats:
                self._chats[endpoint] = Chat(endpoint, self.budget)
            return self._chats[endpoint]

    def clear(self, entry: object, problems: Iterable[Problem]) -> None:
        """For a judge or contestant behind an API, a forbidden provider or a missing key raises before any call."""
        if isinstance(entry, Endpoint):
            for problem in problems:
                check_permitted(entry, problem.providers, problem.id)
            self.chat(entry).line.connect()

    def run(self, name: str, description: str | None, call: Callable[[A], T], arguments: Iterable[A]) -> list[T]:
        """`call` on each argument, as many at once as the judge takes."""
        jobs = [Job(name, self.workers(name), call, argument) for argument in arguments]
        return run_jobs(description, "match", jobs, self.budget)

    def workers(self, name: str) -> int:
        """How many match-ups to give a judge at once."""
        settings = self.settings.judges[name]
        return WORKERS_PER_CALL * settings.concurrency if isinstance(settings, GrmJudgeSettings) else 1

    def _build(self, name: str, tuning: Tuning) -> Judge:
        settings, judging = self.settings.judges[name], self.settings.judging
        if unknown := {*tuning.rule.axis_weights, *tuning.guidance} - {*judging.axes, *AXES}:
            raise BadInput(f"The tuning file of {name} names {min(unknown)!r}, which is not one of judging.axes.")
        labs: frozenset[str] = frozenset()
        with suppress(BadInput):  # the bench refuses an unknown lab wherever recusal needs one
            labs = labs.union(*(labs_of(model, self.settings) for model in settings.models))
        if not isinstance(settings, GrmJudgeSettings):
            from recuse.judging.embedded import EmbeddedJudge

            return EmbeddedJudge(name, labs, settings, tuning, self._cases_path)
        if judging.web_search and settings.provider not in SEARCHING_PROVIDERS:
            logger.warning("The judge %s works without the web: %s has no search.", name, settings.provider)
        chat = self.chat(settings)
        sources = Sources(judging, chat, self.servers, *self._cases)
        return GrmJudge(
            name, labs, Agent(chat, self.work, judging, tuning), sources, self.settings.judge_seed, self._trace
        )

    @cached_property
    def _cases(self) -> tuple[CaseSource | None, str | None]:
        path = self._cases_path
        return (open_cases(path), content_hash(path)) if path else (None, None)
