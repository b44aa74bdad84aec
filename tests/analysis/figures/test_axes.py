import numpy as np
import pytest
from scipy import stats

from onmar.analysis.figures.canvas import TEXT_WIDTH, Canvas, wrapped
from onmar.analysis.figures.looks import looks_for
from onmar.analysis.figures.progress import Panel, curves
from onmar.analysis.loading.curves import Curve
from onmar.pipeline.engine.metrics import METRICS


def drawn(*lines):
    """A panel of errors over four runs for each (evaluations, means, standard errors)."""
    panels = [Panel(f"d{at}", METRICS["rmse"], {"a": Curve(*map(np.array, line), 4)}) for at, line in enumerate(lines)]
    canvas = Canvas(TEXT_WIDTH, looks_for(["a"]))
    curves(canvas, panels, "evaluations")
    return canvas.finished().axes


@pytest.mark.parametrize(
    ("means", "errors", "scale"),
    [
        ([5.0, 4.9], [1, 1], ""),
        ([500.0, 2], [100, 0.5], ", log scale"),
        ([500.0, 2], [400, 0.1], ", log scale above 1"),
    ],
)
def test_the_whole_band_is_shown_and_the_label_names_the_scale(means, errors, scale):
    (axes,) = drawn(([1, 2], means, errors))
    low, high = stats.t.interval(0.95, 3, means, errors)
    bottom, top = axes.get_ylim()
    assert -1 < bottom <= max(0, low.min()) and high.max() <= top
    assert axes.get_ylabel().replace("\n", " ") == f"test RMSE (lower is better){scale}"


def test_panels_with_different_scales_each_name_their_own():
    spread, close = (([1, end], [2.0, 1], [0.1, 0.1]) for end in (1000, 3))
    labels = [axes.get_xlabel() for axes in drawn(spread, close, close, spread)]
    assert labels == ["evaluations, log scale", "evaluations", "evaluations", "evaluations, log scale"]


def test_a_long_name_is_broken_between_its_words_if_it_has_any():
    assert wrapped("random-search_with-budget", 16) == "random-search_\nwith-budget"
    assert wrapped("abcdefghij", 4) == "abcd\nefgh\nij"
