"""A figure of a given width, with its title above and its legend below.

The margins follow from the widths of the labels. matplotlib's own layout would draw every figure three times.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import FixedFormatter, FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from .looks import Look

# All lengths are in inches.
TEXT_WIDTH = 4.75  # That of LaTeX's article class.
COLUMN_WIDTH = 3.25  # One of two columns, at most conferences.
_LINE = 0.135
_LETTER = 0.064
_EDGE = 0.05
_TICKS = 0.11  # From the axis to the tick labels.
_KEY = 0.36  # The sample of a line in the legend.
_TICK_POINTS = 7


class Canvas:
    def __init__(self, width: float, looks: Mapping[str, Look], title: str = "") -> None:
        self.width = width
        self.looks = looks
        self._title = _wrapped_to(title, width * 8 / 9)
        self._figure = Figure(dpi=72)
        self._ruler = RendererAgg(1, 1, 72)
        self._panels: list[Axes] = []
        self._columns = 1
        self._height = 0.0
        self._keys: dict[str, dict[str, Any]] = {}

    def panel(self, height: float) -> Axes:
        return self.panels(1, 1, height)[0]

    def panels(self, count: int, columns: int, height: float) -> list[Axes]:
        """Row by row. `height` is that of one panel's plotting area."""
        self._panels = [self._figure.add_axes((0, 0, 1, 1), label=str(index)) for index in range(count)]
        self._columns = min(columns, count)
        self._height = height
        return self._panels

    def key(self, label: str, line: dict[str, Any]) -> None:
        """Adds an entry to the legend. `line` has arguments of `Axes.plot`."""
        self._keys.setdefault(label, line)

    def finished(self) -> Figure:
        for axes in self._panels:
            _fix_ticks(axes.xaxis, most=max(3, round(1.3 * self.width / self._columns)))
            _fix_ticks(axes.yaxis, most=max(3, round(3 * self._height)))
            axes.set_ylabel(_wrapped_to(_with_its_scale(axes.yaxis), self._height + 0.3))
        tick_labels = max(self._widest(_tick_labels(axes.yaxis), _TICK_POINTS) for axes in self._panels)
        lefts = [
            _EDGE
            + _TICKS
            + tick_labels
            + _height_of(axes.get_ylabel() for axes in self._panels[column :: self._columns])
            for column in range(self._columns)
        ]
        right = _EDGE + max(self._widest(_tick_labels(axes.xaxis)[-1:], _TICK_POINTS) for axes in self._panels) / 2
        width = (self.width - sum(lefts) - right) / self._columns

        corners = []  # The upper left one of each panel, measured from the figure's.
        depth = _EDGE + _height_of([self._title]) * 9 / 8
        for start in range(0, len(self._panels), self._columns):
            row = self._panels[start : start + self._columns]
            for axes in row:
                axes.set_title(_wrapped_to(axes.get_title(), width + 0.1))
                axes.set_xlabel(_wrapped_to(_with_its_scale(axes.xaxis), width + 0.2))
            depth += _EDGE + _height_of(axes.get_title() for axes in row)
            corners += [(sum(lefts[: column + 1]) + column * width, depth) for column in range(len(row))]
            below = _TICKS + max(_height_of(_tick_labels(axes.xaxis)) for axes in row) - _EDGE
            for axes in row:
                axes.xaxis.set_label_coords(0.5, -(below + 0.02) / self._height)
                own_labels = self._widest(_tick_labels(axes.yaxis), _TICK_POINTS)
                axes.yaxis.set_label_coords(-(_TICKS + own_labels + 0.03) / width, 0.5)
            depth += self._height + below + _height_of(axes.get_xlabel() for axes in row)

        total = depth + self._draw_legend() + _EDGE
        self._figure.set_size_inches(self.width, total)
        for axes, (x, y) in zip(self._panels, corners, strict=True):
            axes.set_position(
                (x / self.width, 1 - (y + self._height) / total, width / self.width, self._height / total)
            )
        self._text(_EDGE, total - _EDGE, self._title, va="top", fontsize=9)
        return self._figure

    def _draw_legend(self) -> float:
        """At the foot of the figure. Gives its height."""
        if not self._keys:
            return 0
        labels = [wrapped(label, 40) for label in self._keys]
        entry = _KEY + self._widest(labels, _TICK_POINTS) + 0.18
        rows = math.ceil(len(labels) / max(1, int(self.width / entry)))
        columns = math.ceil(len(labels) / rows)
        step = _height_of(labels) - 0.03
        for index, (label, line) in enumerate(zip(labels, self._keys.values(), strict=True)):
            row, column = divmod(index, columns)
            x = (self.width - columns * entry) / 2 + 0.06 + column * entry
            y = _EDGE + (rows - row - 0.5) * step
            sample = Line2D([x, x + _KEY / 2, x + _KEY], [y] * 3, markevery=[1], **line)
            sample.set_transform(self._figure.dpi_scale_trans)
            self._figure.add_artist(sample)
            self._text(x + _KEY + 0.05, y, label, va="center", fontsize=_TICK_POINTS)
        return rows * step + _EDGE

    def _text(self, x: float, y: float, text: str, **settings: Any) -> None:
        self._figure.text(x, y, text, transform=self._figure.dpi_scale_trans, **settings)

    def _widest(self, texts: Iterable[str], points: float) -> float:
        lines = {line for text in texts for line in text.splitlines()}
        font = FontProperties(size=points)
        return max((self._ruler.get_text_width_height_descent(line, font, False)[0] for line in lines), default=0) / 72


def _fix_ticks(axis: Axis, most: int) -> None:
    """Settles them once, or they would be worked out again for each format."""
    low, high = sorted(axis.get_view_interval())
    locator = axis.get_major_locator()
    if isinstance(locator, MaxNLocator):
        locator.set_params(nbins=most, steps=[1, 2, 5, 10])
    slack = 1e-9 * (high - low)
    ticks = [tick for tick in axis.get_majorticklocs() if low - slack <= tick <= high + slack]
    labels = axis.get_major_formatter().format_ticks(ticks)
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FixedFormatter(labels))


def _tick_labels(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def _height_of(texts: Iterable[str]) -> float:
    lines = max((len(text.splitlines()) for text in texts), default=0)
    return lines * _LINE + _EDGE if lines else 0


def _wrapped_to(text: str, width: float) -> str:
    return "\n".join(wrapped(line, max(8, int(width / _LETTER))) for line in text.splitlines())


def wrapped(name: str, letters: int = 22, *, at_hyphens: bool = False) -> str:
    """A word that is too long for a line is broken after its last hyphen or underscore that fits."""
    lines = []
    for line in textwrap.wrap(name, letters, break_on_hyphens=at_hyphens, break_long_words=False):
        while len(line) > letters:
            end = max(line.rfind(mark, 0, letters) for mark in "-_") + 1 or letters
            lines.append(line[:end])
            line = line[end:]
        lines.append(line)
    return "\n".join(lines)


def row_height(names: Iterable[str]) -> float:
    """For rows whose labels are these names."""
    return 0.04 + _height_of(map(wrapped, names))


def label_rows(axes: Axes, names: Sequence[str]) -> None:
    """Rows 0, 1 and so on, from the top."""
    axes.tick_params(axis="y", length=0)
    axes.set_yticks(range(len(names)), [wrapped(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def time_unit(seconds: float) -> tuple[str, int]:
    if seconds >= 18_000:
        return "hours", 3600
    if seconds >= 300:
        return "minutes", 60
    return "seconds", 1


def log_if_spread(axis: Axis, lowest: float, highest: float, ratio: float = 30) -> None:
    """A logarithmic axis where a linear one would squeeze most values into a corner. Call it after drawing.

    An interval may reach down to zero, which such an axis lacks. The axis is then linear below the lowest value.
    """
    if not (lowest > 0 and highest >= ratio * lowest):
        return
    assert axis.axes
    set_scale = axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale
    locator = LogLocator(subs=(1, 3) if highest < 100 * lowest else (1,), numticks=6)
    start, end = axis.get_data_interval()
    if start > 0:
        set_scale("log")
        axis.set_major_locator(locator)
    else:
        linear = 10.0 ** math.floor(math.log10(lowest))
        set_scale("symlog", linthresh=linear, linscale=0.4)
        axis.set_major_locator(
            FixedLocator([0, *(tick for tick in locator.tick_values(linear, end) if tick >= linear)])
        )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e9 else f"{value:g}"))
    axis.set_minor_locator(NullLocator())
    axis.axes.autoscale_view()  # The margins are those of the linear axis until then.


def _with_its_scale(axis: Axis) -> str:
    """The axis's label."""
    label, transform = axis.get_label_text(), axis.get_transform()
    if label and isinstance(transform, SymmetricalLogTransform):
        return f"{label}, log scale above {transform.linthresh:g}"
    return f"{label}, log scale" if label and axis.get_scale() == "log" else label
