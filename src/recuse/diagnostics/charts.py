"""Lays out small line charts, for a template to draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

FRAME = {"WIDTH": 340, "HEIGHT": 170, "LEFT": 42, "RIGHT": 332, "TOP": 8, "BOTTOM": 146}
MAX_POINTS = 300

Points = Sequence[tuple[float, float | None]]


def page(name: str) -> Template:
    """A template that extends charts.html."""
    environment = Environment(
        loader=PackageLoader("recuse.diagnostics", ""), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template(name, globals={"frame": FRAME})


def _thinned(points: Points) -> Points:
    """A long series is averaged over equal stretches."""
    size = math.ceil(len(points) / MAX_POINTS)
    if size <= 1:
        return points
    stretches = ([(x, y) for x, y in points[i : i + size] if y is not None] for i in range(0, len(points), size))
    return [tuple(np.mean(known, 0)) for known in stretches if known]


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    rough = (high - low) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = max(least_step, next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough * 0.8))
    return [round(n * step, 9) for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _span(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values, default=0), max(values, default=0)
    return (low, high) if high - low > 1e-9 else (low - 0.5, high + 0.5)


@dataclass
class Chart:
    title: str
    series: Mapping[str, Points]
    x_label: str = "step"
    include: Sequence[float] = ()
    """Values that the vertical axis must reach."""
    threshold: float | None = None
    marks: Mapping[str, float] = field(default_factory=dict)
    """Named places on the horizontal axis."""
    band: tuple[Points, Points] | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        xs = [x for points in self.series.values() for x, _ in points]
        self.series = {name: _thinned(points) for name, points in self.series.items()}
        ys = [y for points in self.series.values() for _, y in points if y is not None]
        self.is_empty = not ys
        self._x = _span([*xs, *self.marks.values()])
        self._y = _span([*ys, *self.include, *([] if self.threshold is None else [self.threshold])])
        self.x_ticks, self.y_ticks = _ticks(*self._x, least_step=self.x_label == "step"), _ticks(*self._y)

    def x(self, value: float) -> float:
        return round(float(np.interp(value, self._x, (FRAME["LEFT"], FRAME["RIGHT"]))), 1)

    def y(self, value: float) -> float:
        return round(float(np.interp(value, self._y, (FRAME["BOTTOM"], FRAME["TOP"]))), 1)

    def path(self, points: Points) -> str:
        """An undefined value leaves a gap, and a lone value shows as a dot."""
        moves, drawing = [], False
        for x, y in points:
            if y is not None:
                moves.append(f"L{self.x(x)} {self.y(y)}" if drawing else f"M{self.x(x)} {self.y(y)}h0")
            drawing = y is not None
        return "".join(moves)

    def band_path(self) -> str:
        low, high = ([(x, y) for x, y in _thinned(edge) if y is not None] for edge in self.band or ((), ()))
        return self.path([*low, *reversed(high)])
