"""What all figures share: one colour for each approach, fonts that have the names' letters, and labels that fit."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

WIDTH = 6.4  # Inches: about a page's text.
# Okabe and Ito's colours for the paper's approaches, cool for OnMAR and warm for OffMAR; Paul Tol's for any others.
_OURS = {
    "baseline": "#666666",
    "onmar-knn": "#56B4E9",
    "onmar-rf": "#0072B2",
    "onmar-xgb": "#009E73",
    "offmar-knn": "#E69F00",
    "offmar-rf": "#D55E00",
    "offmar-xgb": "#CC79A7",
    "guarded": "#332288",
    "static": "#DDCC77",
    "periodic": "#999933",
    "random-gate": "#882255",
}
_OTHERS = ("#44AA99", "#117733", "#AA4499", "#88CCEE", "#CC6677")
_FONT = "DejaVu Sans"
Colours = dict[str, str]


def colours_for(approaches: Sequence[str]) -> Colours:
    others = cycle(_OTHERS)
    return {name: _OURS.get(name) or next(others) for name in approaches}


def fonts_for(names: Iterable[str]) -> tuple[list[str], set[str]]:
    """Installed families that between them have the letters of `names`, and the letters that none has."""
    families = []
    lacking = {letter for name in names for letter in name} | {"a"}
    regular = (entry for entry in font_manager.fontManager.ttflist if entry.style == "normal" and entry.weight == 400)
    for entry in sorted(regular, key=lambda entry: (entry.name != _FONT, "Sans" not in entry.name, entry.name)):
        if lacking and "Last Resort" not in entry.name:
            font = font_manager.get_font(entry.fname)
            if found := {letter for letter in lacking if font.get_char_index(ord(letter))}:
                families.append(entry.name)
                lacking -= found
    return families, lacking


@contextmanager
def styled(families: list[str]) -> Iterator[None]:
    settings: dict[Any, Any] = {
        "font.family": families,
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#e6e6e6",
        "legend.frameon": False,
        "text.parse_math": False,
        # Publishers refuse Type 3 fonts, but only that type can embed every fallback font.
        "pdf.fonttype": 42 if len(families) == 1 else 3,
    }
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # A user's matplotlibrc may send text through LaTeX.
        mpl.rcParams.update(settings)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The report says so once.
        yield


def new_figure(title: str, height: float) -> Figure:
    figure = Figure((WIDTH, height), layout="constrained")
    figure.suptitle(wrapped(title, 70), x=0.01, ha="left", fontsize=10)
    return figure


def wrapped(name: str, width: int = 24) -> str:
    return "\n".join(textwrap.wrap(name, width, break_on_hyphens=False))


def row_height(names: Iterable[str]) -> float:
    """In inches, for rows whose labels are these names."""
    return 0.16 + 0.16 * max(wrapped(name).count("\n") + 1 for name in names)


def label_rows(axes: Axes, names: Sequence[str]) -> None:
    """Rows 0, 1 and so on, from the top."""
    axes.set_yticks(range(len(names)), [wrapped(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def time_unit(seconds: float) -> tuple[str, int]:
    if seconds >= 18_000:
        return "hours", 3600
    if seconds >= 300:
        return "minutes", 60
    return "seconds", 1


def widen_if_spread(axes: Axes, lowest: float, highest: float) -> None:
    """A logarithmic x axis where a linear one would squeeze most values into a corner."""
    if lowest > 0 and highest > 30 * lowest:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if highest < 3000 * lowest else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
