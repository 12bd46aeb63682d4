"""Charts as SVG paths, which the page draws at any width. They hold none of the user's text."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"),
    *("#56b4e9", "#7b4fb0", "#8c6d31", "#a6b727", "#222222"),
)
GREY = "#b8bcc2"
_MOST_TICKS = 5


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    whole: bool = False

    @classmethod
    def over(cls, title: str, *parts: Any, whole: bool = False) -> Self:
        """With a margin around the values of all `parts`."""
        values = np.hstack(parts)
        low, high = float(values.min()), float(values.max())
        margin = 0.03 * (high - low) or abs(low) / 2 or 1
        return cls(title, low - margin, high + margin, whole)

    def percent(self, values: Any) -> np.ndarray:
        return 100 * (np.asarray(values, float) - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values: their places in percent, and their text."""
        least = max((self.high - self.low) / _MOST_TICKS, self.whole)
        power = math.floor(math.log10(least))
        step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        form = f",.{max(-math.floor(math.log10(step)), 0)}f" if 1e-5 < step < 1e5 else ".3g"
        return [(float(self.percent(value)), format(value, form)) for value in values]


class Chart:
    """Paths in a square of 100 by 100, each with its colour and its stroke's width in pixels."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.paths: list[tuple[str, str, float]] = []

    def line(self, x: Any, y: Any, colour: str) -> Self:
        self.paths.append((f"M{'L'.join(self._points(x, y))}h0", colour, 2))
        return self

    def dots(self, x: Any, y: Any, colour: str) -> Self:
        self.paths.append(("".join(f"M{point}h0" for point in self._points(x, y)), colour, 5))
        return self

    def _points(self, x: Any, y: Any) -> list[str]:
        return list(map("{:.1f} {:.1f}".format, self.x.percent(x), 100 - self.y.percent(y)))
