"""What the gates predicted, and when they searched."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ...pipeline.engine.metrics import Metric
from .canvas import Canvas
from .labels import score_label
from .looks import Style

_ACTUAL: Style = {"color": "black", "linewidth": 1, "marker": ".", "markersize": 2}
_PREDICTED: Style = {"color": "#0072B2", "linestyle": "--", "linewidth": 1.4, "marker": ".", "markersize": 2}
_SEARCHED: Style = {"color": "black", "marker": "o", "markerfacecolor": "white", "markersize": 3.5, "linestyle": "none"}
_THRESHOLD: Style = {"color": "grey", "linestyle": ":", "linewidth": 1}


def predictions(canvas: Canvas, examples: list[pd.DataFrame], metric: Metric) -> None:
    """Each example has the timesteps of one cell at which its gate was asked."""
    panels = canvas.panels(len(examples), 2, 1.25)
    kinds = ["closest", "most hopeful"] if len(examples) > 1 else ["closest and most hopeful"]
    for axes, cell, kind in zip(panels, examples, kinds, strict=True):
        searched = cell[cell.searched]
        axes.plot(cell.timestep.to_numpy(), cell.actual.to_numpy(), **_ACTUAL)
        axes.plot(cell.timestep.to_numpy(), cell.predicted_score.to_numpy(), **_PREDICTED)
        canvas.key("actual", _ACTUAL)
        canvas.key("predicted", _PREDICTED)
        if len(searched):
            axes.plot(searched.timestep.to_numpy(), searched.actual.to_numpy(), **_SEARCHED)
            canvas.key("after a search", _SEARCHED)
        if cell.theta_p.notna().all():
            axes.axhline(cell.theta_p.iloc[-1], **_THRESHOLD)
            canvas.key("threshold", _THRESHOLD)
        axes.set(title=f"{kind}:\n{cell.approach.iloc[0]}, run {cell.run.iloc[0]}", xlabel="timestep")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    limits = [limit for axes in panels for limit in axes.get_ylim()]
    for axes in panels:
        axes.set_ylim(min(limits), max(limits))
    parts = sorted({cell.part.iloc[0] for cell in examples})
    panels[0].set_ylabel(score_label(metric, " or ".join(parts)))


def searches(canvas: Canvas, shares: pd.DataFrame) -> None:
    """`shares` has a row for each approach and a column for each timestep."""
    axes = canvas.panel(1.2)
    shares = shares.sort_index(axis="columns")
    for place, (name, row) in enumerate(shares.iterrows()):
        line: Style = canvas.looks[name].as_line | {"markersize": 4}
        every = max(len(shares), len(row) // 4)
        axes.plot(row.index.to_numpy(), row.to_numpy(), markevery=(place * every // len(shares), every), **line)
        canvas.key(name, line)
    axes.set(xlabel="timestep", ylabel="runs that searched", ylim=(-0.05, 1.05))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
