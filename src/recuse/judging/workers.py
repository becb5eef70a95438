"""Jobs on threads, which all end promptly when one of them cannot go on."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from recuse.progress import progress
from recuse.providers.budget import Budget

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Job(Generic[T]):
    lane: str
    """Each lane has its own threads, so that a slow provider holds up no other."""
    workers: int
    run: Callable[[Any], T]
    argument: Any


def run_jobs(description: str | None, unit: str, jobs: Sequence[Job[T]], budget: Budget) -> list[T]:
    if not jobs:
        return []
    pools = {lane: ThreadPoolExecutor(workers) for lane, workers in {job.lane: job.workers for job in jobs}.items()}
    try:
        futures = [pools[job.lane].submit(job.run, job.argument) for job in jobs]
        with progress(description, len(jobs), unit) as bar:
            for future in as_completed(futures):
                future.result()
                bar.update()
        return [future.result() for future in futures]
    except BaseException:
        budget.stop("The run was stopped.")
        logger.info("Stopping. Finished work is saved, and so will be the calls that are in flight.")
        raise
    finally:
        for pool in pools.values():
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in pools.values():
            pool.shutdown()
