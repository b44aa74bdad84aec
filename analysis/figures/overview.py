"""Figures that span an application's datasets."""

import numpy as np
import pandas as pd

from ..statistics.comparisons import FriedmanResult
from ..statistics.inference import ALPHA
from .canvas import TEXT_WIDTH, Canvas, label_rows, row_height, time_unit, wrapped
from .looks import Style

_STAGES = {
    "search": ("search", "#444444"),
    "step": ("step", "#999999"),
    "meta_features": ("meta-features", "#DDAA33"),
    "learner": ("meta-learner", "#BB5566"),
    "setup": ("set-up", "#DDDDDD"),
}
_MOST_ACROSS = 8


def gain_heatmap(canvas: Canvas, gains: pd.DataFrame) -> None:
    """`gains` has a row for each dataset. Every square holds its number, so there is no colour bar."""
    if gains.shape[1] > len(gains):
        gains = gains.T  # Names have more room at the side.
    canvas.width *= max(1, gains.shape[1] / _MOST_ACROSS)
    axes = canvas.panel(row_height(gains.index) * len(gains))
    edges = (np.arange(count + 1) - 0.5 for count in gains.shape[::-1])
    axes.pcolormesh(*edges, gains.to_numpy(), cmap="cividis", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), gain in np.ndenumerate(gains.to_numpy()):
        if not np.isnan(gain):
            colour = "white" if gain < 0.55 else "black"
            axes.text(column, row, f"{gain:.2f}", ha="center", va="center", color=colour, fontsize=7)
    label_rows(axes, list(gains.index))
    letters = int(17 * (canvas.width - 1.3) / gains.shape[1])
    axes.set_xticks(range(gains.shape[1]), [wrapped(name, letters, at_hyphens=True) for name in gains.columns])
    axes.spines[:].set_visible(False)


def stage_bars(canvas: Canvas, seconds: pd.DataFrame) -> None:
    """`seconds` has a row for each approach and a column for each stage."""
    unit, length = time_unit(seconds.sum(axis=1).median())
    axes = canvas.panel(row_height(seconds.index) * len(seconds))
    left = np.zeros(len(seconds))
    for stage, (label, colour) in _STAGES.items():
        if seconds[stage].any():
            axes.barh(range(len(seconds)), seconds[stage] / length, 0.65, left, color=colour)
            canvas.key(label, {"color": colour, "linewidth": 7, "solid_capstyle": "butt"})
            left = left + seconds[stage].to_numpy() / length
    label_rows(axes, list(seconds.index))
    axes.set(xlabel=f"mean {unit} of a run", xlim=(0, 1.03 * left.max() or 1))
    axes.grid(axis="x")


def critical_difference(canvas: Canvas, across: FriedmanResult) -> None:
    """A row for each approach's mean rank. A bar spans each group that lies within Nemenyi's distance."""
    test = across.test
    order = np.argsort(test.mean_ranks, kind="stable")
    ranks = test.mean_ranks[order]
    names = [across.approaches[index] for index in order]
    reach = test.critical_difference if test.p_value < ALPHA else np.inf  # Without Friedman, no pair may be parted.
    ends = [int(np.searchsorted(ranks, rank + reach)) - 1 for rank in ranks]
    groups = [(start, end) for start, end in enumerate(ends) if end > start and (not start or end > ends[start - 1])]
    labels = [f"{name} ({rank:.2f})" for name, rank in zip(names, ranks, strict=True)]
    depth = len(names) + 0.45 * len(groups)
    axes = canvas.panel(row_height(labels) * depth)
    axes.vlines(ranks, range(len(names)), depth, colors="#bbbbbb", linewidths=0.7)
    for row, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        axes.plot(rank, row, **canvas.looks[name].as_point)
    bar: Style = {"color": "black", "linewidth": 3, "solid_capstyle": "round"}
    for level, (start, end) in enumerate(groups):
        axes.plot(ranks[[start, end]], [len(names) - 0.3 + 0.45 * level] * 2, **bar)
        canvas.key("no significant difference", bar)
    label_rows(axes, labels)
    axes.set(xlim=(0.8, len(names) + 0.2), ylim=(depth - 0.4, -0.5))
    axes.set_xticks(range(1, len(names) + 1, 1 + len(names) // (13 if canvas.width >= TEXT_WIDTH else 9)))
    figures = f"critical difference {test.critical_difference:.2f}, Friedman's p = {test.p_value:.2g}"
    axes.set_xlabel(f"mean rank, where 1 is best\n({figures})")
