"""Why an approach won: the genes that matter, their good values, the winning designs and the searches' gains."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..loading.gene_values import OTHER, rank_of
from .canvas import Canvas, label_rows, row_height
from .looks import COLOURS, Style, looks_for

_STAGE_COLOURS = ("#BBBBBB", "#9ECAE1", "#3182BD", "#08306B")
_UNREAD = "#F0F0F0"
_MOST_STRETCHES = 20  # Of the timesteps, in which winning values are counted.
_LONGEST_LABEL = 44


def importance(canvas: Canvas, shares: pd.DataFrame) -> None:
    """`shares` has a row for each gene and a column for each stage."""
    axes = canvas.panel((0.1 + row_height(shares.index)) * len(shares))
    height = 0.8 / shares.shape[1]
    for place, ((stage, values), colour) in enumerate(zip(shares.items(), _STAGE_COLOURS, strict=True)):
        if values.notna().any():
            rows = np.arange(len(shares)) - 0.4 + (place + 0.5) * height
            axes.barh(rows, values.fillna(0), height, color=colour)
            canvas.key(str(stage), _swatch(colour))
    label_rows(axes, list(shares.index))
    axes.set_xlabel("importance, where the step reads the gene")
    axes.grid(axis="x")


def value_effects(canvas: Canvas, effects: pd.DataFrame, label: str) -> None:
    """A row for each value of each gene, and a point for each dataset."""
    names = (effects.gene + " = " + effects.value).map(_shortened)
    rows = {name: place for place, name in enumerate(names.unique())}
    axes = canvas.panel(0.135 * len(rows))
    looks = looks_for(list(effects.dataset.unique()))
    for dataset, own in effects.groupby("dataset", sort=False):
        point: Style = looks[dataset].as_point | {"markersize": 3.5}
        axes.plot(own.effect.to_numpy(), names[own.index].map(rows).to_numpy(), **point)
        canvas.key(dataset, point)
    starts = names[~effects.gene.duplicated()].map(rows).to_numpy()[1:]
    axes.hlines(starts - 0.5, 0, 1, transform=axes.get_yaxis_transform(), colors="#bbbbbb", linewidths=0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.tick_params(axis="y", length=0)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=label)
    axes.grid()


def winning_values(canvas: Canvas, shares: pd.DataFrame) -> None:
    """A band for each approach. `shares` has a row for each approach and step, and a column for each value."""
    names, steps = (shares.index.get_level_values(level) for level in ("approach", "timestep"))
    approaches = [name for name in canvas.looks if name in names]
    length = steps.max() + 1
    width = int(np.ceil(length / _MOST_STRETCHES))
    stretches = shares.groupby([names, steps // width * width]).sum()
    starts = stretches.index.get_level_values(1).to_numpy()
    widths = np.minimum(width, length - starts)
    heights = 0.84 * stretches.to_numpy() / widths[:, None]
    floors = stretches.index.get_level_values(0).map(approaches.index).to_numpy() + 0.42
    edges = floors[:, None] - np.column_stack([np.zeros(len(heights)), heights.cumsum(axis=1)])
    x = np.column_stack([starts, starts + widths, starts + widths, starts]) - 0.5
    axes = canvas.panel((0.12 + row_height(approaches)) * len(approaches))
    axes.barh(range(len(approaches)), length, 0.84, -0.5, color=_UNREAD)
    colours = _value_colours(list(shares))
    for place, (value, colour) in enumerate(zip(shares, colours, strict=True)):
        boxes = np.dstack([x, edges[:, [place, place, place + 1, place + 1]]])[heights[:, place] > 0]
        axes.add_collection(PolyCollection(list(boxes), facecolors=colour, linewidths=0, antialiased=False))
        canvas.key(_shortened(value), _swatch(colour))
    if heights.sum() * width < 0.83 * length * len(approaches):
        canvas.key("not read, or ended", _swatch(_UNREAD))
    label_rows(axes, approaches)
    axes.set(xlabel="step of the reported schedule", xlim=(-0.5, length - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def search_gains(canvas: Canvas, gains: pd.DataFrame, margin: str) -> None:
    """`gains` has a row for each search, and all are in one unit."""
    mean_axes, share_axes = canvas.panels(2, 2, 1.35)
    looks = looks_for(list(gains.dataset.unique()))
    width = int(np.ceil(gains.timestep.max() / _MOST_STRETCHES))
    for dataset, own in gains.groupby("dataset", sort=False):
        finite = own.assign(gain=own.gain.where(np.isfinite(own.gain)))
        means = finite.groupby((own.timestep - 1) // width)[["timestep", "gain", "is_small"]].mean()
        line: Style = looks[dataset].as_line | {"markersize": 2.5}
        mean_axes.plot(means.timestep.to_numpy(), means.gain.to_numpy(), **line)
        share_axes.plot(means.timestep.to_numpy(), means.is_small.to_numpy(float), **line)
        canvas.key(dataset, line)
    mean_axes.set(ylabel=f"mean gain, in {gains.unit.iloc[0]}", ylim=(0, None))
    share_axes.set(ylabel=f"searches that gained {margin}", ylim=(-0.03, 1.03))
    share_axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in (mean_axes, share_axes):
        axes.set(xlabel="timestep", xlim=(0, gains.timestep.max() + 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y")


def _value_colours(values: list[str]) -> list[str]:
    if all(rank_of(value) is not None for value in values):
        return [to_hex(colormaps["viridis"](place)) for place in np.linspace(0, 1, len(values))]
    return [
        "#999999" if value == OTHER else COLOURS[1 + place % (len(COLOURS) - 1)] for place, value in enumerate(values)
    ]


def _swatch(colour: str) -> Style:
    return {"color": colour, "linewidth": 7, "solid_capstyle": "butt"}


def _shortened(label: str) -> str:
    """A template's text may be very long. Its two ends tell it from others."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}...{label[3 - half :]}"
