"""What the gates predicted, and when they searched."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .style import Colours, new_figure, wrapped


def predictions(title: str, examples: list[pd.DataFrame], measure: str, colours: Colours) -> Figure:
    figure = new_figure(title, 3.1)
    panels = figure.subplots(1, len(examples), sharey=True, squeeze=False)[0]
    kinds = ["closest", "highest above the truth"] if len(examples) > 1 else ["closest and highest alike"]
    for axes, cell, kind in zip(panels, examples, kinds, strict=True):
        approach = cell.approach.iloc[0]
        asked = cell.dropna(subset="predicted_accuracy")
        searched = asked[asked.searched]
        axes.plot(asked.timestep, asked.actual, ".-", color="black", lw=1, ms=3)
        axes.plot(asked.timestep, asked.predicted_accuracy, ".--", color=colours[approach], lw=1.6, ms=4)
        axes.plot(searched.timestep, searched.actual, "o", color="black", mfc="white", ms=4)
        if asked.theta_p.notna().all():
            axes.axhline(asked.theta_p.iloc[-1], color="grey", linestyle=":", lw=1)
        axes.set_title(f"{kind}:\n" + wrapped(f"{approach}, run {cell.run.iloc[0]}", 36), fontsize=9)
        axes.set_xlabel("timestep")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    panels[0].set_ylabel(measure)
    key = {
        "actual": Line2D([], [], color="black", lw=1),
        "predicted": Line2D([], [], color="#555555", linestyle="--", lw=1.6),
        "after a search": Line2D([], [], color="black", marker="o", mfc="white", ms=4, lw=0),
        "theta_p": Line2D([], [], color="grey", linestyle=":", lw=1),
    }
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=len(key))
    return figure


def searches(title: str, shares: pd.DataFrame, colours: Colours) -> Figure:
    """`shares` has a row for each approach and a column for each timestep."""
    figure = new_figure(title, 2.6)
    axes = figure.subplots()
    dashes = ("-", "--", ":", "-.")
    lines = [
        axes.plot(row.sort_index(), drawstyle="steps-mid", color=colours[name], ls=dashes[index % len(dashes)])[0]
        for index, (name, row) in enumerate(shares.iterrows())
    ]
    axes.set(xlabel="timestep", ylabel="runs that searched", ylim=(-0.04, 1.04))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    figure.legend(lines, [wrapped(name) for name in shares.index], loc="outside right center")
    return figure
