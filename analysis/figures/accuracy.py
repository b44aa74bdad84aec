"""How accurate the approaches were, and what that cost."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..loading.study import approaches_in, cost_name, metric_name, samples
from ..statistics.inference import interval
from .style import Colours, label_rows, new_figure, row_height, time_unit, widen_if_spread, wrapped

_FIRST_PHASE = "OffMAR, first phase"
_MOST_DOTS = 100


def _boxes(title: str, values: Mapping[str, pd.Series], colours: Colours) -> tuple[Figure, Axes]:
    figure = new_figure(title, 0.9 + row_height(values) * len(values))
    axes = figure.subplots()
    drawn = axes.boxplot(
        list(values.values()),
        positions=range(len(values)),
        orientation="horizontal",
        widths=0.62,
        patch_artist=True,
        showfliers=max(map(len, values.values())) > _MOST_DOTS,
        flierprops={"markersize": 2},
        medianprops={"color": "black", "linewidth": 1.5},
        manage_ticks=False,
    )
    rng = np.random.default_rng(0)
    for row, (box, (name, sample)) in enumerate(zip(drawn["boxes"], values.items(), strict=True)):
        box.set(facecolor=(colours.get(name, "white"), 0.8), linewidth=0.8)
        if len(sample) <= _MOST_DOTS:
            axes.plot(sample, row + rng.uniform(-0.2, 0.2, len(sample)), "o", color="black", ms=3, mew=0, alpha=0.55)
    label_rows(axes, list(values))
    axes.grid(axis="x")
    return figure, axes


def accuracy_boxes(title: str, rows: pd.DataFrame, first_phase: pd.Series | None, colours: Colours) -> Figure:
    values = samples(rows)
    if first_phase is not None and len(first_phase):
        values[_FIRST_PHASE] = first_phase
    figure, axes = _boxes(title, values, colours)
    label = metric_name(rows)
    if "chance" in rows and rows.chance.mean() > axes.get_xlim()[0]:
        axes.axvline(rows.chance.mean(), color="black", linestyle=":", linewidth=1)
        label += " (dotted: the majority class)"
    axes.set_xlabel(label)
    return figure


def runtime_boxes(title: str, rows: pd.DataFrame, colours: Colours) -> Figure:
    unit, length = time_unit(rows.seconds.median())
    times = {name: rows.seconds[rows.approach == name] / length for name in approaches_in(rows)}
    figure, axes = _boxes(title, times, colours)
    axes.set_xlabel(f"runtime of a cell in {unit}")
    widen_if_spread(axes, rows.seconds.min(), rows.seconds.max())
    return figure


def accuracy_against_cost(title: str, rows: pd.DataFrame, cost: str, colours: Colours) -> Figure:
    unit, length = time_unit(rows[cost].median())
    scores = samples(rows)
    costs = samples(rows, cost)
    figure = new_figure(title, max(3.0, 0.8 + 0.75 * row_height(scores) * len(scores)))
    axes = figure.subplots()
    handles = []
    for (name, spent), marker in zip(costs.items(), cycle("os^DvP<X>"), strict=False):
        x = spent.mean() / length
        y = scores[name].mean()
        axes.plot(interval(spent.to_numpy() / length), [y, y], color=colours[name], lw=1)
        axes.plot([x, x], interval(scores[name].to_numpy()), color=colours[name], lw=1)
        handles += axes.plot(x, y, marker, color=colours[name], mec="white", mew=0.6, ms=8, zorder=3)
    axes.set(xlabel=f"mean {cost_name(cost)} of a cell in {unit}", ylabel=f"mean {metric_name(rows)}")
    axes.grid()
    means = [spent.mean() for spent in costs.values()]
    widen_if_spread(axes, min(means), max(means))
    figure.legend(handles, [wrapped(name) for name in costs], loc="outside right center")
    return figure
