"""Line chart geometry, which templates/_chart.html renders as inline SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.utils.formats import number_format

WIDTH, HEIGHT = 560, 260
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 14, 12, HEIGHT - 44


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]


class ChartLink(NamedTuple):
    """A clickable x value."""

    x: float
    url: str
    hint: str
    is_current: bool = False


@dataclass
class LineChart:
    """Series are distinguished by colour and dash pattern, for up to six series."""

    title: str  # the accessible name
    x_title: str
    y_title: str
    series: Sequence[Series]
    y_range: tuple[float, float] | None = None  # defaults to the range of the data
    log_x: bool = False
    links: Sequence[ChartLink] = field(default_factory=list)

    frame = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}

    @property
    def lines(self) -> list[dict[str, object]]:
        return [
            {"name": name, "points": [self._make_point(name, x, y) for x, y in points]} for name, points in self.series
        ]

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        x_values = self._x_values
        if self.log_x:
            values = x_values[:: math.ceil(len(x_values) / 10)]
        else:
            values = _compute_ticks(x_values[0], x_values[-1], 1 if all(x == int(x) for x in x_values) else 0)
        return [(self._scale_x(x), _format_value(x)) for x in values if x_values[0] <= x <= x_values[-1]]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(self._scale_y(y), _format_value(y)) for y in self._y_tick_values]

    @property
    def link_regions(self) -> list[tuple[float, float, ChartLink]]:
        """(left edge, width, link) for each link. A region extends halfway to its neighbours."""
        x_values = [self._scale_x(link.x) for link in self.links]
        edges = [LEFT, *((left + right) / 2 for left, right in pairwise(x_values)), RIGHT]
        regions = zip(pairwise(edges), self.links, strict=False)
        return [(left, round(right - left, 1), link) for (left, right), link in regions]

    @cached_property
    def _x_values(self) -> list[float]:
        return sorted({x for _, points in self.series for x, _ in points}) or [1]

    @cached_property
    def _y_tick_values(self) -> list[float]:
        values = self.y_range or [y for _, points in self.series for _, y in points] or [0]
        return _compute_ticks(min(values), max(values))

    def _make_point(self, name: str, x: float, y: float) -> tuple[float, float, str]:
        return self._scale_x(x), self._scale_y(y), f"{name}: {_format_value(y)} ({_format_value(x)})"

    def _scale_x(self, x: float) -> float:
        scale: Callable[[float], float] = math.log if self.log_x else float
        return _interpolate_position(
            scale(x), scale(self._x_values[0]), scale(self._x_values[-1]), LEFT + 10, RIGHT - 10
        )

    def _scale_y(self, y: float) -> float:
        return _interpolate_position(y, self._y_tick_values[0], self._y_tick_values[-1], BOTTOM, TOP)


def _format_value(value: float) -> str:
    return number_format(f"{round(value, 4):g}")


def _interpolate_position(value: float, low: float, high: float, start: float, end: float) -> float:
    return round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)


def _compute_ticks(low: float, high: float, min_step: float = 0) -> list[float]:
    """Return about six evenly spaced round values that cover `low` to `high`."""
    raw_step = max((high - low) / 6, min_step) or abs(high) / 6 or 1
    magnitude = 10 ** math.floor(math.log10(raw_step))
    step = next(magnitude * multiple for multiple in (1, 2, 5, 10) if magnitude * multiple >= raw_step)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(index * step, 10) for index in range(first, last + 1)]
