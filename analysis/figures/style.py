"""matplotlib's settings for every figure, and fonts that have the letters of the names."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from fontTools import subset
from matplotlib import font_manager

_FONT = "DejaVu Sans"
_USUAL_LETTERS = "".join(map(chr, range(32, 127))) + "\u2212\u00b2"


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
        "font.size": 8,
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
        "axes.titlesize": 8,
        "axes.titley": 1.0,
        "axes.titlepad": 4,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-20, 20),
        "grid.color": "#e6e6e6",
        "grid.linewidth": 0.6,
        "lines.linewidth": 1.2,
        "lines.markersize": 4.5,
        "lines.markeredgewidth": 0.9,
        "text.parse_math": False,
        # Publishers refuse Type 3 fonts, but only that type can embed every fallback font.
        "pdf.fonttype": 42 if len(families) == 1 else 3,
    }
    with mpl.rc_context(), warnings.catch_warnings(), _usual_letters() as usual:
        mpl.rcdefaults()  # A user's matplotlibrc may send text through LaTeX.
        mpl.rcParams.update(settings | {"font.family": [usual, *families]})
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The report says so once.
        yield


@contextmanager
def _usual_letters() -> Iterator[str]:
    """The name of a small copy of the font. Cutting the whole font down for each PDF takes longer than drawing it."""
    options = subset.Options(layout_features=[], legacy_kern=True, name_IDs=["*"], notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=_USUAL_LETTERS)
    with tempfile.TemporaryDirectory(prefix="onmar-font-") as folder:
        file = Path(folder) / "usual.ttf"
        with subset.load_font(font_manager.findfont(_FONT), options) as font:
            cutter.subset(font)
            font.save(file)
        entry = font_manager.FontEntry(fname=str(file), name=Path(folder).name, weight=400, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
        try:
            yield entry.name
        finally:
            font_manager.fontManager.ttflist.remove(entry)
