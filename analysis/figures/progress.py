"""The test score as a run goes on: against the timesteps, the CPU time or the evaluations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from ...pipeline.engine.metrics import Metric
from ..loading.curves import Curves, Progress
from ..statistics.inference import half_width
from .canvas import TEXT_WIDTH, Canvas, log_if_spread, time_unit
from .labels import score_label
from .looks import Style

_MARKERS_ON_A_CURVE = 4


class Panel(NamedTuple):
    dataset: str
    metric: Metric
    curves: Curves


def curves(canvas: Canvas, panels: Sequence[Panel], progress: Progress) -> None:
    """A panel for each dataset."""
    if canvas.width >= TEXT_WIDTH:
        columns = 3 if len(panels) > 4 else min(2, len(panels))
    else:
        columns = 2 if len(panels) > 2 else 1
    label, length = _x_axis(panels, progress)
    one_metric = len({panel.metric.name for panel in panels}) == 1
    height = min(2.0, 0.7 * canvas.width / columns + 0.15)
    every_axes = canvas.panels(len(panels), columns, height)
    for axes, panel in zip(every_axes, panels, strict=True):
        _draw(canvas, axes, panel, progress, length)
        axes.set_title(panel.dataset if len(panels) > 1 else "")
    # A label names the scale, so panels share one only if their scales agree.
    share_x = {axes.get_xscale() for axes in every_axes} in ({"linear"}, {"log"})
    share_y = {axes.get_yscale() for axes in every_axes} in ({"linear"}, {"log"}) and one_metric
    for index, (axes, panel) in enumerate(zip(every_axes, panels, strict=True)):
        if index + columns >= len(panels) or not share_x:
            axes.set_xlabel(label)
        if index % columns == 0 or not share_y:
            axes.set_ylabel(score_label(panel.metric))


def _x_axis(panels: Sequence[Panel], progress: Progress) -> tuple[str, int]:
    """Its label, and the length of its unit."""
    if progress != "cpu_seconds":
        return progress, 1
    unit, length = time_unit(np.median([curve.x[-1] for panel in panels for curve in panel.curves.values()]))
    return f"CPU time in {unit}", length


def _draw(canvas: Canvas, axes: Axes, panel: Panel, progress: Progress, length: int) -> None:
    bands = []
    for place, (name, curve) in enumerate(panel.curves.items()):
        x = curve.x / length
        # Each curve has a marker at its end. The others are staggered, so that curves that coincide all show.
        shares = (np.arange(_MARKERS_ON_A_CURVE - 1) + place / len(panel.curves)) / (_MARKERS_ON_A_CURVE - 0.5)
        marked = [*(shares * len(x)).astype(int), len(x) - 1]
        line: Style = canvas.looks[name].as_line | {"markersize": 4}
        axes.plot(x, curve.mean, markevery=marked, **line)
        canvas.key(name, line)
        reach = half_width(curve.standard_error, curve.runs - 1)
        known = np.isfinite(reach)
        low, high = (np.clip(curve.mean + side * reach, *panel.metric.bounds)[known] for side in (-1, 1))
        bands.append(np.column_stack([np.r_[x[known], x[known][::-1]], np.r_[low, high[::-1]]]))
    colours = [canvas.looks[name].colour for name in panel.curves]
    axes.add_collection(PolyCollection(bands, facecolors=colours, alpha=0.13, linewidths=0))
    axes.grid()

    ends = [(curve.x[0], curve.x[-1]) for curve in panel.curves.values()]
    if progress == "timestep":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        log_if_spread(axes.xaxis, np.min(ends), np.max(ends), ratio=10)
    means = np.concatenate([curve.mean[np.isfinite(curve.mean)] for curve in panel.curves.values()])
    if len(means) and not panel.metric.higher_is_better:
        log_if_spread(axes.yaxis, means.min(), means.max())
