"""Holds a problem from anywhere to the providers that `sources.yaml` permits today."""

import logging
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from recuse.data.catalog import Catalog
from recuse.data.datasets import dataset_path, read_problems
from recuse.records import Problem
from recuse.workspace import Workspace

logger = logging.getLogger(__name__)


class _Bound(NamedTuple):
    name: str
    providers: tuple[str, ...]
    source: Path | None
    ids: set[str]
    texts: set[str]

    def covers(self, problem: Problem, paths: tuple[Path, ...]) -> bool:
        if problem.id in self.ids or any(document.text in self.texts for document in problem.documents):
            return True
        return any(self.source and _overlap(self.source, path.resolve()) for path in paths)


class Permissions:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._explained: set[str] = set()

    def restrict(self, problem: Problem, *paths: Path) -> Problem:
        """A dataset's list binds its rows, its documents wherever they were copied, and its source among `paths`."""
        for bound in self._bounds:
            if bound.covers(problem, paths):
                both = [name for name in bound.providers if problem.providers is None or name in problem.providers]
                if tuple(both) != problem.providers and bound.name not in self._explained:
                    self._explained.add(bound.name)
                    logger.info("Task %s has text of the dataset %s, whose providers apply.", problem.id, bound.name)
                problem = problem.model_copy(update={"providers": tuple(both)})
        return problem

    @cached_property
    def _bounds(self) -> list[_Bound]:
        bounds = []
        for name, source in Catalog(self._workspace).sources().items():
            if source.providers is not None:
                rows = read_problems(file) if (file := dataset_path(self._workspace.data, name)).exists() else []
                place = (self._workspace.root / source.path).resolve() if source.path else None
                texts = {document.text for row in rows for document in row.documents if document.text}
                bounds.append(_Bound(name, source.providers, place, {row.id for row in rows}, texts))
        return bounds


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
