"""Work that reads every verdict or review. It runs in another process, where it cannot hold up a page."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from recuse.environment import prepare_environment
from recuse.review.intake import pair_key, take_in
from recuse.review.ratings import pair_values
from recuse.review.site import Site
from recuse.review.study import Study, build_study

logger = logging.getLogger(__name__)

T = TypeVar("T")
REFRESH_SECONDS = 30


def worker_process() -> Executor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    def end_with_the_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    prepare_environment()
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_server, daemon=True).start()


def _refresh(site: Site) -> dict[str, float]:
    take_in(site)
    return {pair_key(*pair): value for pair, value in pair_values(site).items()}


class Background:
    def __init__(self, site: Site, make_executor: Callable[[], Executor] = worker_process) -> None:
        self._site, self._make_executor = site, make_executor
        self._executor = make_executor()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._studying: Future[Study] | None = None
        self.pair_values: dict[str, float] = {}
        self.last_study: Study | None = None

    def run(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        """Calls `job(site, *arguments)`."""
        with self._lock:
            try:
                return self._executor.submit(job, self._site, *arguments)
            except BrokenProcessPool:
                self._executor = self._make_executor()
                return self._executor.submit(job, self._site, *arguments)

    async def study(self) -> Study:
        """As of now. Callers share a job that has not begun."""
        if not self._studying or self._studying.running() or self._studying.done():
            self._studying = self.run(build_study)
        self.last_study = study = await asyncio.shield(asyncio.wrap_future(self._studying))
        return study

    def start(self) -> None:
        threading.Thread(target=self._keep_fresh, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _keep_fresh(self) -> None:
        while not self._stopped.is_set():
            try:
                self.pair_values = self.run(_refresh).result()
            except Exception:
                if not self._stopped.is_set():
                    logger.exception("New verdicts were not queued. The next try is in %d s.", REFRESH_SECONDS)
            self._stopped.wait(REFRESH_SECONDS)
