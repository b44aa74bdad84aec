"""Figures that span an application's datasets."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..statistics.comparisons import FriedmanResult
from ..statistics.inference import ALPHA
from .style import Colours, label_rows, new_figure, row_height, time_unit, wrapped

_STAGES = {
    "search": ("search", "#444444"),
    "step": ("step", "#999999"),
    "meta_features": ("meta-features", "#DDAA33"),
    "learner": ("meta-learner", "#BB5566"),
    "setup": ("set-up", "#DDDDDD"),
}


def gain_heatmap(title: str, gains: pd.DataFrame) -> Figure:
    longest = min(24, max(map(len, gains.columns)))
    figure = new_figure(title, 1.1 + 0.045 * longest + row_height(gains.index) * len(gains))
    figure.set_figwidth(max(figure.get_figwidth(), 2 + 1.4 * row_height(gains.columns) * gains.shape[1]))
    axes = figure.subplots()
    edges = (np.arange(count + 1) - 0.5 for count in gains.shape[::-1])
    mesh = axes.pcolormesh(*edges, gains.to_numpy(), cmap="cividis", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), gain in np.ndenumerate(gains.to_numpy()):
        if not np.isnan(gain):
            axes.text(column, row, f"{gain:.2f}", ha="center", va="center", color="white" if gain < 0.55 else "black")
    label_rows(axes, list(gains.index))
    names = [wrapped(name) for name in gains.columns]
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, ticks=[0, 1], aspect=4 + 2 * len(gains))
    return figure


def stage_bars(title: str, seconds: pd.DataFrame) -> Figure:
    """`seconds` has a row for each approach and a column for each stage."""
    unit, length = time_unit(seconds.sum(axis=1).median())
    figure = new_figure(title, 1.2 + row_height(seconds.index) * len(seconds))
    axes = figure.subplots()
    left = np.zeros(len(seconds))
    for stage, (label, colour) in _STAGES.items():
        axes.barh(range(len(seconds)), seconds[stage] / length, 0.65, left, color=colour, label=label)
        left = left + seconds[stage].to_numpy() / length
    label_rows(axes, list(seconds.index))
    axes.set(xlabel=f"mean {unit} a cell", xlim=(0, 1.03 * left.max()))
    axes.grid(axis="x")
    figure.legend(loc="outside lower center", ncols=len(_STAGES))
    return figure


def critical_difference(title: str, across: FriedmanResult, colours: Colours) -> Figure:
    """Mean ranks on one axis, with a bar under each group whose ranks differ by less than Nemenyi's distance."""
    test = across.test
    count = len(across.approaches)
    order = np.argsort(test.mean_ranks, kind="stable")
    ranks = test.mean_ranks[order]
    half = (count + 1) // 2
    reach = test.critical_difference if test.p_value < ALPHA else np.inf  # Without Friedman, no pair may be parted.
    ends = [int(np.searchsorted(ranks, rank + reach)) - 1 for rank in ranks]
    groups = [(start, end) for start, end in enumerate(ends) if end > start and (not start or end > ends[start - 1])]
    labels = [wrapped(f"{across.approaches[index]} ({test.mean_ranks[index]:.2f})", 20) for index in order]
    step = 0.1 + 0.16 * max(label.count("\n") + 1 for label in labels)
    top = 0.25 + 0.1 * len(groups)
    depth = top + step * half
    figure = new_figure(title, 1.0 + depth)
    axes = figure.subplots()
    margin = 0.04 * count
    for place, (index, label) in enumerate(zip(order, labels, strict=True)):
        left = place < half
        x = 1 - margin if left else count + margin
        y = top + step * (place if left else count - 1 - place)
        axes.plot([ranks[place], ranks[place], x], [0, y, y], color=colours[across.approaches[index]], lw=1.5)
        axes.annotate(
            label,
            (x, y),
            (-3 if left else 3, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
        )
    for level, (start, end) in enumerate(groups):
        axes.plot(ranks[[start, end]], [0.12 + 0.1 * level] * 2, color="black", lw=3.5, solid_capstyle="round")
    axes.set(xlim=(1 - margin, count + margin), ylim=(depth - step / 2, 0), yticks=[])
    axes.set_xticks(range(1, count + 1, 1 + count // 13))
    axes.spines[:].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, count))
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.set_xlabel(f"mean rank (critical difference {test.critical_difference:.2f}; Friedman p = {test.p_value:.2g})")
    return figure
