"""The recipes of docs/tuner.md, which are excerpts of the examples."""

import re
import runpy
import warnings

import pytest

from support import ROOT

NEEDS_AN_EXTRA = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("scheduler", 0.45),
        pytest.param("lightning", 0.45, marks=NEEDS_AN_EXTRA),
        pytest.param("transformers", 3.0, marks=NEEDS_AN_EXTRA),
    ],
)
def test_a_recipe_trains_and_replays_to_its_score(name, most):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(different designs|lr_scheduler)")
        example = runpy.run_path(f"{ROOT}/examples/tuner_{name}.py")
        tuner = example["tuner"]
        replayed = example["score"](tuner.replay())
    assert float(replayed["loss"] if name == "scheduler" else replayed) == tuner.score < most


def test_the_page_shows_the_examples_own_lines():
    page = (ROOT / "docs/tuner.md").read_text()
    shown = re.findall(r"(?s)\(\.\./examples/(tuner_\w+\.py)\)[^`]*(?:`[^`\n]+`[^`]*)*```py\n(.*?)```", page)
    assert len(shown) == 3
    for name, excerpt in shown:
        lines = {line.strip() for line in (ROOT / "examples" / name).read_text().splitlines()}
        assert {line.strip() for line in excerpt.splitlines()} <= lines, name
