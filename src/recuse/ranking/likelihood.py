"""The Bradley-Terry likelihood in logits: its maximum, and how far that moves when a task is left out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from recuse.errors import RecuseError
from recuse.ranking.votes import Floats, Indices, numbered

_BATCH_CELLS = 2_000_000
# Under 1, so that there is still a solution without the only task in which a model played.
_DAMPING = 1 - 1e-6


class Games(NamedTuple):
    """Side A's logit in game `g` is the sum over `k` of `values[k, g] * parameters[columns[k, g]]`."""

    columns: Indices
    values: Floats
    scores: Floats
    weights: Floats

    @staticmethod
    def between(a: Indices, b: Indices, scores: Floats, weights: Floats | None = None) -> "Games":
        ones = np.ones(len(a))
        return Games(np.array([a, b]), np.array([ones, -ones]), scores, ones if weights is None else weights)

    def take(self, rows: Indices | slice) -> "Games":
        return Games(self.columns[:, rows], self.values[:, rows], self.scores[rows], self.weights[rows])

    def chances(self, parameters: Floats) -> Floats:
        return np.asarray(expit((self.values * parameters[self.columns]).sum(axis=0)))

    def derivatives(self, chances: Floats, size: int, batches: int = 1) -> tuple[Floats, Floats]:
        """The gradient and information of each batch, whose columns are numbered on from the batch before."""
        pulls = self.values * self.weights * (self.scores - chances)
        gradient = np.bincount(self.columns.ravel(), pulls.ravel(), batches * size).astype(float, copy=False)
        products = self.values[:, None] * self.values * (self.weights * chances * (1 - chances))
        cells = self.columns[:, None] * size + self.columns % size
        information = np.bincount(cells.ravel(), products.ravel(), batches * size * size).astype(float, copy=False)
        return gradient.reshape(batches, size), information.reshape(batches, size, size)


def maximise(games: Games, num_models: int, ridge: Floats) -> tuple[Floats, Floats]:
    """The parameters and their inverse information, by Newton's method. The models come first, centred on zero.

    `ridge` is the precision of a normal prior at zero, for each parameter.
    """
    size = len(ridge)
    parameters, centring = np.zeros(size), np.zeros((size, size))
    centring[:num_models, :num_models] = 1 / num_models
    for _ in range(500):
        (gradient,), (information,) = games.derivatives(games.chances(parameters), size)
        inverse = np.linalg.inv(information + np.diag(ridge) + centring)
        inverse -= centring / (1 + ridge[0])
        step = inverse @ (gradient - ridge * parameters)
        parameters += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            return parameters, inverse
    raise RecuseError("The ratings did not converge. Raise the number of prior games.")


def jackknife(games: Games, tasks: Indices, parameters: Floats, inverse: Floats) -> Floats:
    """The covariance of the parameters when each task in turn is left out. Tasks are numbered from 0.

    Without a task of gradient g and information H, one Newton step moves the fit by V (I - H V)^-1 g, where V is
    `inverse`. g and H are zero outside the task's own models, so that is all that each system needs to hold.
    """
    size, num_tasks = len(parameters), int(tasks.max()) + 1
    total, squares = np.zeros(size), np.zeros(size * size)
    for members, rows, places in _batches(games.columns, tasks):
        count, width = members.shape
        batch = games.take(rows)
        gradients, informations = batch._replace(columns=places).derivatives(batch.chances(parameters), width, count)
        cells = members[:, :, None] * size + members[:, None, :]
        systems = np.eye(width) - _DAMPING * informations @ inverse.ravel()[cells]
        pulls = np.linalg.solve(systems, gradients[:, :, None])
        total += np.bincount(members.ravel(), pulls.ravel(), size)
        squares += np.bincount(cells.ravel(), (pulls * pulls.transpose(0, 2, 1)).ravel(), size * size)
    scatter = squares.reshape(size, size) - np.outer(total, total) / num_tasks
    return inverse @ scatter @ inverse * (num_tasks - 1) / num_tasks


def _batches(columns: Indices, tasks: Indices) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Tasks that touch equally many parameters: those parameters, the tasks' games, and the games' places in them."""
    tiled = np.tile(tasks, len(columns))
    widths = np.bincount(tiled[numbered(tiled, columns.ravel())[1]])
    by_width = np.argsort(widths, kind="stable")
    tasks, widths = np.argsort(by_width)[tasks], widths[by_width]
    places, first = numbered(np.tile(tasks, len(columns)), columns.ravel())
    places, members = places.reshape(columns.shape), columns.ravel()[first]
    order = np.argsort(tasks, kind="stable")
    row_starts, place_starts = np.r_[0, np.bincount(tasks).cumsum()], np.r_[0, widths.cumsum()]
    start = 0
    while start < len(widths):
        width = int(widths[start])
        stop = min(int(np.searchsorted(widths, width, "right")), start + max(1, _BATCH_CELLS // width**2))
        rows, offset = order[row_starts[start] : row_starts[stop]], place_starts[start]
        yield members[offset : place_starts[stop]].reshape(-1, width), rows, places[:, rows] - offset
        start = stop
