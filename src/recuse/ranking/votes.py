"""Votes in columns, so that a million of them stay quick."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from recuse.errors import BadInput
from recuse.records import Outcome, Verdict

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Labs = Mapping[str, Collection[str]]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
A, B, TIE, BOTH_BAD, FAILED = range(len(OUTCOMES))
SCORE_OF_A = np.array([1, 0, 0.5, 0.5, np.nan])


class Names(NamedTuple):
    """What the numbers in each column stand for. An empty name is a value that was not given."""

    models: list[str]
    tasks: list[str]
    raters: list[str]
    versions: list[str]
    axes: list[str]
    causes: list[str]


@dataclass(frozen=True)
class Votes:
    names: Names
    row: Indices
    """Where each vote is in its source, from 1. A verdict's criteria share its row."""
    task: Indices
    a: Indices
    b: Indices
    winner: Indices
    rater: Indices
    version: Indices
    axis: Indices
    cause: Indices
    texts: Indices
    """Tells apart the responses that two models gave to one task at different times."""
    margin: Floats
    length_a: Floats
    length_b: Floats
    flipped: Mask
    verdicts: tuple[Verdict, ...] = ()
    """By row, where the votes came from verdicts."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed, which every result repeats."""

    def __len__(self) -> int:
        return len(self.row)

    def where(self, keep: Mask | Indices) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        kept: dict[str, Any] = {name: cells[keep] for name, cells in columns.items() if isinstance(cells, np.ndarray)}
        return replace(self, **kept)

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def without(self, drop: Mask, reason: str) -> Self:
        count = len(np.unique(self.row[drop]))
        return self.where(~drop).noting(f"Left out {count:,} vote{'s' * (count > 1)} {reason}.") if count else self

    def on_axis(self, axis: str) -> Self:
        return self.where(among(self.axis, self.names.axes, [axis]))

    @property
    def overall(self) -> Self:
        return self.on_axis("")

    @property
    def cast(self) -> Self:
        return self.where(self.winner != FAILED)

    @property
    def score(self) -> Floats:
        """Of side A. A tie and `both_bad` are half a win."""
        return SCORE_OF_A[self.winner]

    @property
    def pair(self) -> Indices:
        """A number for the two models, on whichever side they were."""
        return np.asarray(np.minimum(self.a, self.b) * len(self.names.models) + np.maximum(self.a, self.b))

    @property
    def matchup(self) -> Indices:
        """Numbers each task, pair and pair of texts, from 0."""
        return numbered(self.task * (self.texts.max(initial=0) + 1) + self.texts, self.pair)[0]

    @property
    def sitting(self) -> Indices:
        """Numbers each match-up and rater, from 0."""
        return numbered(self.matchup, self.rater)[0]

    @property
    def winner_for_b(self) -> Indices:
        return np.array([B, A, TIE, BOTH_BAD, FAILED], dtype=np.intp)[self.winner]

    def swapped(self, swap: Mask) -> Self:
        """The same votes, some of them with the sides exchanged."""
        mirror = {"a": self.b, "b": self.a, "length_a": self.length_b, "length_b": self.length_a}
        mirrored = {**mirror, "winner": self.winner_for_b, "margin": -self.margin}.items()
        changes: dict[str, Any] = {name: np.where(swap, cells, getattr(self, name)) for name, cells in mirrored}
        return replace(self, **changes)

    def by(self, raters: Collection[str]) -> Self:
        require_known(raters, self.names.raters, "rater")
        return self.where(among(self.rater, self.names.raters, raters)) if raters else self

    def rater_versions(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for first in numbered(self.rater, self.version)[1]:
            found.setdefault(self.names.raters[self.rater[first]], []).append(self.names.versions[self.version[first]])
        return found

    def of_one_version(self, chosen: Collection[str] = (), mix: bool = False) -> Self:
        """A rater that has a chosen version keeps only that. Two versions of a rater are refused unless `mix`."""
        require_known(chosen, self.names.versions, "rater version")
        wanted = among(self.version, self.names.versions, chosen)
        votes = self.without(np.isin(self.rater, self.rater[wanted]) & ~wanted, "of other versions")
        for rater, versions in votes.cast.rater_versions().items():
            if len(versions) > 1:
                mixed = f"The votes of {rater} come from {len(versions)} versions: {', '.join(map(repr, versions))}."
                if not mix:
                    raise BadInput(f"{mixed} Choose one with --rater-version, or pool them with --mix-versions.")
                votes = votes.noting(f"{mixed} They are pooled.")
        return votes

    def interests(self, labs: Labs) -> tuple[Mask, Mask]:
        """Whether each vote's rater shares a lab with side A, and with side B. A rater with no lab is a person."""
        if unknown := [model for model in used(np.r_[self.a, self.b], self.names.models) if model not in labs]:
            raise BadInput(f"No lab is known for {', '.join(unknown[:10])}. Add a row for each to the table of labs.")
        shares_a_lab = np.zeros((len(self.names.raters), len(self.names.models)), dtype=bool)
        for index, rater in enumerate(self.names.raters):
            if own := set(labs.get(rater, ())):
                shares_a_lab[index] = [not own.isdisjoint(labs.get(model, ())) for model in self.names.models]
        return shares_a_lab[self.rater, self.a], shares_a_lab[self.rater, self.b]


def numbered(major: Indices, minor: Indices) -> tuple[Indices, Indices]:
    """Numbers the distinct pairs of values in order. Gives each row's number, and the first row of each number."""
    _, first, number = np.unique(major * (minor.max(initial=0) + 1) + minor, return_index=True, return_inverse=True)
    return number, first


def among(codes: Indices, names: list[str], wanted: Collection[str]) -> Mask:
    return np.array([name in wanted for name in names], dtype=bool)[codes]


def used(codes: Indices, names: list[str]) -> list[str]:
    return [names[code] for code in np.flatnonzero(np.bincount(codes))]


def require_known(wanted: Iterable[str], names: list[str], kind: str) -> None:
    for name in wanted:
        if name not in names:
            raise BadInput(f"There is no {kind} {name!r}. The votes have: {', '.join(map(repr, names[:20]))}.")
