"""The scores that the release 1b152b9 gave in exact arithmetic. They must be the same on any machine."""

import json
import pickle
import zipfile

import pytest

import exact
from support import ROOT

ARCHIVE = zipfile.Path(ROOT / "tests/stored/exact-1.zip")
OUTCOMES = json.loads((ARCHIVE / "outcomes.json").read_text())
TUNERS = {
    f"{archive}/{path.stem}": path
    for archive in ("exact-1", "format-4")
    for path in zipfile.Path(ROOT / f"tests/stored/{archive}.zip", "tuners/").iterdir()
}
# These come from a meta-learner or from a mean of fractions, so their last digits may differ.
ROUNDED = {"predicted_accuracy", "predicted_score", "validation_balanced_accuracy", "test_balanced_accuracy"}


def assert_as_stored(outcome, stored):
    """A later release may add columns."""
    assert len(outcome["trace"]) == len(stored["trace"])
    for row, stored_row in zip(outcome["trace"], stored["trace"], strict=True):
        rounded = {name: pytest.approx(stored_row[name]) for name in ROUNDED}
        assert {name: row[name] for name in stored_row} == stored_row | rounded
    assert outcome | {"trace": None} == stored | {"trace": None}


@pytest.mark.parametrize("case", OUTCOMES)
def test_a_walk_gives_the_stored_trace(case):
    assert_as_stored(exact.CASES[case](), OUTCOMES[case])


@pytest.mark.parametrize("name", TUNERS)
def test_a_tuner_that_was_pickled_on_its_way_goes_on_to_the_stored_result(name):
    approach, taken = TUNERS[name].stem.split(".")
    stored = OUTCOMES[f"tuner/{approach}"]
    tuner = pickle.loads(TUNERS[name].read_bytes())
    assert tuner.remaining == len(stored["trace"]) - int(taken)
    assert list(tuner.trace.design) == [row["design"] for row in stored["trace"][: int(taken)]]
    again = pickle.loads(pickle.dumps(tuner))
    assert_as_stored(exact.outcome(tuner), stored)
    assert_as_stored(exact.outcome(again), stored)
