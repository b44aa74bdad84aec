"""A split is refused before any work if its metric is undefined on one of its parts."""

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import InputError, run_once

from support import experiment, problem_of


def ordered_file(folder, alike, metric, approaches=("static",), application="templates"):
    """Of 200 rows, the validation part has 120 to 160. That of OffMAR's first phase has 96 to 128."""
    labels = np.arange(200) % 2
    labels[alike] = 1
    pd.DataFrame({"size": np.arange(200) / 7, "label": labels}).to_csv(folder / "rows.csv", index=False)
    data = {"path": "rows.csv", "label_column": "label", "split": "ordered"}
    data["task"] = "regression" if metric == "r2" else "classification"
    top = {"datasets": {"own": data}, "metric": metric}
    return experiment(folder, application, approaches=approaches, top=top, datasets=["own"], timesteps=4)


@pytest.mark.parametrize("metric", ["roc_auc", "r2"])
@pytest.mark.parametrize(("alike", "part"), [(slice(120, 160), "validation"), (slice(160, 200), "test")])
def test_a_part_with_one_label_is_refused_with_the_remedy(tmp_path, onmar, metric, alike, part):
    status, _, messages = onmar("prepare", ordered_file(tmp_path, alike, metric))
    said = " ".join(messages.split())
    assert status == 2 and f"all of the {part} part has the label" in said and "Use another metric" in said


def test_only_the_folds_and_metrics_in_use_count(tmp_path):
    assert problem_of(ordered_file(tmp_path, slice(96, 128), "roc_auc")).metric.name == "roc_auc"
    with pytest.raises(InputError, match="validation part of OffMAR's first phase"):
        problem_of(ordered_file(tmp_path, slice(96, 128), "roc_auc", ["static", "offmar-knn"]))
    assert problem_of(ordered_file(tmp_path, slice(160, 200), "accuracy")).metric.name == "accuracy"


def test_a_stream_needs_one_window_that_can_be_scored(tmp_path):
    assert problem_of(ordered_file(tmp_path, slice(80, 200), "roc_auc", application="stream")).metric.name == "roc_auc"
    with pytest.raises(InputError, match="fewer timesteps"):
        problem_of(ordered_file(tmp_path, slice(40, 200), "roc_auc", application="stream"))


def test_arrays_are_checked_too():
    labels = np.where(np.arange(100) < 80, np.arange(100) % 2, 1)
    with pytest.raises(InputError, match="all of the test part"):
        run_once("templates", (np.eye(100), labels), "static", split="ordered", metric="roc_auc")
