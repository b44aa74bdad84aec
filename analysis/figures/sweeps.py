"""Score and cost against the values that a sweep gave to one setting."""

from numbers import Real

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...pipeline.common.formatting import in_words
from ...pipeline.engine.metrics import Metric
from ..loading.study import cost_name, samples
from ..loading.sweeps import Sweep
from ..statistics.inference import interval
from .canvas import TEXT_WIDTH, Canvas, time_unit, wrapped
from .labels import score_label
from .looks import Style, looks_for

_REFERENCE: Style = {"color": "#666666", "linestyle": (0, (1, 1.5)), "linewidth": 1.1}
_CLOSEST = 0.1  # Of the axis. Values that lie closer would have their labels overlap.


def score_and_cost(
    canvas: Canvas, sweep: Sweep, rows: pd.DataFrame, metric: Metric, cost: str, reference: str | None
) -> None:
    unit, length = time_unit(rows[cost].median())
    rows = rows.assign(cost=rows[cost] / length)
    scores, costs = canvas.panels(2, 2 if canvas.width >= TEXT_WIDTH else 1, 1.35)
    _draw(canvas, scores, sweep, samples(rows), metric.bounds, reference)
    _draw(canvas, costs, sweep, samples(rows, "cost"), (0, np.inf), reference)
    scores.set_ylabel(score_label(metric))
    costs.set_ylabel(f"{cost_name(cost)} in {unit}")
    costs.set_ylim(bottom=0)


def _draw(
    canvas: Canvas,
    axes: Axes,
    sweep: Sweep,
    values: dict[str, pd.Series],
    bounds: tuple[float, float],
    reference: str | None,
) -> None:
    places = _places(sweep.values)
    looks = looks_for(list(sweep.lines))
    for index, (label, variants) in enumerate(sweep.lines.items()):
        done = [
            (place, values[name].to_numpy()) for place, name in zip(places, variants, strict=True) if name in values
        ]
        if not done:
            continue
        nudge = 0.06 * (index - (len(looks) - 1) / 2) / len(looks)  # So that the intervals do not hide each other.
        x = [place + nudge for place, _ in done]
        line = looks[label].as_line if sweep.is_numeric else looks[label].as_point
        axes.plot(x, [sample.mean() for _, sample in done], zorder=3, **line)
        low, high = np.clip([interval(sample) for _, sample in done], *bounds).T
        axes.vlines(x, low, high, colors=looks[label].colour, linewidths=0.9)
        canvas.key(label, line)
    if reference in values and not any(reference in variants for variants in sweep.lines.values()):
        axes.axhline(values[reference].mean(), **_REFERENCE)
        canvas.key(f"{reference} (mean)", _REFERENCE)
    step = 1 + (len(places) - 1) // 6
    axes.set_xticks(places[::step], [wrapped(_shown(value), 9) for value in sweep.values[::step]])
    axes.set(xlabel=sweep.key, xlim=(-0.15, 1.15))
    axes.grid(axis="y")


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else in_words(value)


def _places(values: list[object]) -> np.ndarray:
    """From 0 to 1. Numbers keep their distances if their labels have room, and otherwise the steps are equal."""
    if len(values) > 1 and all(isinstance(value, Real) for value in values):
        numbers = np.array(values, float)
        places = (numbers - numbers.min()) / np.ptp(numbers)
        if np.diff(places).min() >= _CLOSEST:
            return places
    return np.linspace(0, 1, len(values)) if len(values) > 1 else np.array([0.5])
