"""How well the approaches scored in the end, and what that cost."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from ...pipeline.engine.metrics import Metric
from ..loading.study import approaches_in, cost_name, samples
from ..statistics.inference import interval
from ..statistics.scales import Scale
from ..statistics.standings import Standing
from .canvas import Canvas, label_rows, log_if_spread, row_height, time_unit
from .labels import score_label
from .looks import Style

_FIRST_PHASE = "OffMAR, first phase"
_MOST_DOTS = 100


def _boxes(canvas: Canvas, values: Mapping[str, pd.Series]) -> Axes:
    """As `Axes.boxplot` draws them, but with three artists in all, where that makes six for each box."""
    axes = canvas.panel(0.1 + row_height(values) * len(values))
    rng = np.random.default_rng(0)
    boxes = []
    lines: list[list[tuple[float, float]]] = []
    dots = []
    for row, sample in enumerate(series.to_numpy() for series in values.values()):
        lower, median, upper = np.quantile(sample, [0.25, 0.5, 0.75])
        inside = np.abs(sample - (lower + upper) / 2) <= 2 * (upper - lower) + 1e-12 * abs(median)
        top, bottom = row - 0.32, row + 0.32
        boxes.append([(lower, top), (upper, top), (upper, bottom), (lower, bottom)])
        lines.append([(sample[inside].min(initial=lower), row), (lower, row)])
        lines.append([(upper, row), (sample[inside].max(initial=upper), row)])
        lines.append([(median, top), (median, bottom)])
        shown = sample if len(sample) <= _MOST_DOTS else sample[~inside]
        dots.append([shown, row + rng.uniform(-0.2, 0.2, len(shown))])
    colours = [canvas.looks[name].colour if name in canvas.looks else "#FFFFFF" for name in values]
    faces = [(colour, 0.25 if colour == "#000000" else 0.55) for colour in colours]
    axes.add_collection(PolyCollection(boxes, facecolors=faces, edgecolors="black", linewidths=0.6))
    axes.add_collection(LineCollection(lines, colors="black", linewidths=[0.6, 0.6, 1.4]))
    axes.plot(*np.hstack(dots), "o", color="black", markersize=2.4, markeredgewidth=0, alpha=0.6)
    label_rows(axes, list(values))
    axes.grid(axis="x")
    return axes


def score_boxes(canvas: Canvas, rows: pd.DataFrame, metric: Metric, first_phase: pd.Series | None) -> None:
    values = samples(rows)
    if first_phase is not None and np.isfinite(first_phase).any():
        values[_FIRST_PHASE] = first_phase[np.isfinite(first_phase)]
    axes = _boxes(canvas, values)
    if not metric.higher_is_better:
        log_if_spread(axes.xaxis, rows.test_score.min(), rows.test_score.max())
    low, high = axes.get_xlim()
    if "chance_score" in rows and low < rows.chance_score.mean() < high:
        line: Style = {"color": "black", "linestyle": ":", "linewidth": 1}
        axes.axvline(rows.chance_score.mean(), **line)
        canvas.key("a constant prediction", line)
    axes.set_xlabel(score_label(metric))


def runtime_boxes(canvas: Canvas, rows: pd.DataFrame) -> None:
    unit, length = time_unit(rows.seconds.median())
    axes = _boxes(canvas, {name: rows.seconds[rows.approach == name] / length for name in approaches_in(rows)})
    axes.set_xlabel(f"runtime of a run in {unit}")
    log_if_spread(axes.xaxis, rows.seconds.min(), rows.seconds.max())


def score_against_cost(canvas: Canvas, rows: pd.DataFrame, metric: Metric, cost: str) -> None:
    unit, length = time_unit(rows[cost].median())
    scores = samples(rows)
    costs = samples(rows, cost)
    axes = canvas.panel(1.8)
    bars = []
    for name, spent in costs.items():
        x = spent.mean() / length
        y = scores[name].mean()
        bars.append([(max(end, 0), y) for end in interval(spent.to_numpy() / length)])
        bars.append([(x, end) for end in np.clip(interval(scores[name].to_numpy()), *metric.bounds)])
        point: Style = canvas.looks[name].as_point | {"markersize": 6}
        axes.plot(x, y, zorder=3, **point)
        canvas.key(name, point)
    colours = np.repeat([canvas.looks[name].colour for name in costs], 2)
    axes.add_collection(LineCollection(bars, colors=colours, linewidths=0.9))
    axes.set(xlabel=f"{cost_name(cost)} of a run in {unit}", ylabel=score_label(metric))
    axes.grid()
    means = [spent.mean() for spent in costs.values()]
    log_if_spread(axes.xaxis, min(means), max(means))


def gaps_to_the_leader(canvas: Canvas, standing: Standing, measure: str) -> None:
    """How far each other approach is behind, with its 95% interval. `measure` names the score."""
    scale = standing.scores.scale
    contrasts = [each.contrast for each in standing.judgements]
    names = [each.versus for each in contrasts]
    axes = canvas.panel(0.25 + row_height(names) * len(names))
    if scale.has_margin:
        axes.axvspan(scale.behind(-standing.margin), scale.behind(standing.margin), color="#e3e3e3", linewidth=0)
        canvas.key("too small to matter", {"color": "#e3e3e3", "linewidth": 7, "solid_capstyle": "butt"})
    axes.axvline(0, color="black", linewidth=0.7)
    for row, contrast in enumerate(contrasts):
        look = canvas.looks[contrast.versus]
        axes.plot([scale.behind(end) for end in contrast.interval], [row, row], color=look.colour)
        axes.plot(scale.behind(contrast.lead), row, **look.as_point)
    label_rows(axes, names)
    axes.grid(axis="x")
    if scale is Scale.PERCENT:
        axes.set_xlabel(f"{measure}, in per cent above that of {standing.leader}")
    elif scale is Scale.POINTS:
        axes.set_xlabel(f"points of {measure} behind {standing.leader}")
    else:
        axes.set_xlabel(f"how much worse the {measure} is than that of {standing.leader}")
