"""The figure of `Tuner.plot`."""

from collections.abc import Sequence

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy import quantile

from ..engine.space import Chromosome, Design, Interval
from .calls import Call

_WINNER, _OTHERS = "tab:blue", "0.7"
_WIDE = 10  # Scores that span this factor get a log scale.


def figure_of(calls: Sequence[Call], winner: int | None, schedule: Sequence[Design], space: Chromosome) -> Figure:
    """The scores of all runs by their depth, and below them each gene of the winning schedule."""
    heights = [3] + [1] * len(space.genes)
    size = 7, 0.6 + 0.9 * sum(heights)
    figure, panels = pyplot.subplots(
        len(heights), sharex=True, height_ratios=heights, figsize=size, layout="constrained"
    )
    _scores(panels[0], calls, winner)
    steps = range(1, len(schedule) + 1)
    for panel, (gene, options) in zip(panels[1:], space.genes.items(), strict=True):
        values = [design[gene] for design in schedule]
        if isinstance(options, Interval):
            panel.set_yscale("log" if options.log else "linear")
            panel.update_datalim([(1, options.low), (1, options.high)])
        else:
            values = [list(options).index(value) for value in values]
            shown = range(len(options)) if len(options) <= 5 else sorted(set(values))
            panel.set_yticks(shown, [str(options[at]) for at in shown])
            panel.set_ylim(-0.5, len(options) - 0.5)
        panel.plot(steps, values, ".-", color=_WINNER, drawstyle="steps-mid", markersize=3)
        panel.set_ylabel(gene)
    panels[-1].set_xlabel("steps from the first state")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    figure.align_ylabels()
    return figure


def _scores(panel: Axes, calls: Sequence[Call], winner: int | None) -> None:
    scored = [call for call in calls if not call.error]
    links = [(calls[call.parent], call) for call in scored if call.parent is not None]
    lines = [[(each.steps, each.score) for each in link] for link in links]
    panel.add_collection(LineCollection(lines, colors=_OTHERS, linewidths=0.8))
    panel.plot(
        [call.steps for call in scored], [call.score for call in scored], ".", color=_OTHERS, label="other steps"
    )
    path = []
    while winner is not None:
        path.append(calls[winner])
        winner = calls[winner].parent
    scores = [call.score for call in path]
    panel.plot([call.steps for call in path], scores, ".-", color=_WINNER, label="the way to the best state")
    if len(set(scores)) > 1:  # A design that blew up would flatten all the rest.
        usual = [*quantile([call.score for call in scored], [0.05, 0.95]), *scores]
        low, high = min(usual), max(usual)
        if 0 < _WIDE * low < high:
            panel.set(yscale="log", ylim=(low / 1.3, high * 1.3))
        else:
            panel.set_ylim(low - 0.08 * (high - low), high + 0.08 * (high - low))
    panel.set_ylabel("score")
    panel.legend(frameon=False)
