"""A stream's score in each window of rows, and where each approach searched."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from ...pipeline.engine.metrics import Metric
from .canvas import Canvas, label_rows, row_height
from .labels import score_label
from .looks import Style

_PREVIOUS: Style = {"color": "grey", "linestyle": ":", "linewidth": 1.4}


def over_time(canvas: Canvas, windows: pd.DataFrame, metric: Metric) -> None:
    """`windows` is by approach and timestep. A mark is darker where more of the runs searched."""
    names = list(windows.index.unique("approach"))
    scores, searches = canvas.panels(2, 1, max(1.3, 0.8 * row_height(names) * len(names)))
    for place, name in enumerate(names):
        own = windows.loc[name].astype(float)
        line: Style = canvas.looks[name].as_line | {"markersize": 4}
        scores.plot(own.window_score, markevery=(place, max(len(names), len(own) // 4)), **line)
        canvas.key(name, line)
        colour = canvas.looks[name].colour
        searches.scatter(own.index, [place] * len(own), s=40, marker="|", color=colour, alpha=own.searched)
    if own.previous_label_score.notna().all():
        scores.plot(own.previous_label_score, **_PREVIOUS)
        canvas.key("the previous label", _PREVIOUS)
    scores.set(ylabel=score_label(metric), title="score in each window")
    scores.grid(axis="y")
    searches.set(xlabel="window", title="searches", xlim=scores.get_xlim())
    label_rows(searches, names)
    for axes in (scores, searches):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
