"""The splits other than the two folds: three shares, the source's own parts, and the order of the rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.common.errors import InputError

from support import experiment, houses, loans, problem_of, trace_of

PARTS = ["train"] * 3 + ["Val", "TEST"]


def problem_with(tmp_path, table, run=0, **keys):
    tmp_path.mkdir(exist_ok=True)
    table.to_csv(tmp_path / "own.csv", index=False)
    target = {"label_column": "price", "task": "regression"} if "price" in table else {"label_column": "repaid"}
    top = {"datasets": {"own": {"path": "own.csv"} | target | keys}}
    sizes = {"timesteps": 3, "theta_t": 0, "population": 2, "generations": 1, "budget": 4, "depth": 0}
    return problem_of(experiment(tmp_path, "templates", datasets=["own"], top=top, fit_seconds=0.005, **sizes), run)


def rows_of(problem):
    return [rows.tolist() for rows in problem.folds[2].rows.values()]


@pytest.fixture(params=[loans, houses])
def table(request, tmp_path):
    return request.param(tmp_path / "made.csv", 200)


def test_shares_are_kept_and_drawn_anew_for_each_run(tmp_path, table):
    first, second = (rows_of(problem_with(tmp_path, table, run, split=[0.7, 0.2, 0.1])) for run in (0, 1))
    assert list(map(len, first)) == [140, 40, 20] and sorted(np.concatenate(first)) == list(range(200))
    assert first != second


def test_an_ordered_split_follows_the_rows(tmp_path, table):
    expected = [list(range(120)), list(range(120, 160)), list(range(160, 200))]
    assert rows_of(problem_with(tmp_path, table, split="ordered")) == expected


def test_a_given_split_follows_its_column_which_is_no_input(tmp_path, table):
    problem = problem_with(tmp_path, table.assign(Split=PARTS * 40), split="given")
    assert [sorted({row % 5 for row in rows}) for rows in rows_of(problem)] == [[0, 1, 2], [3], [4]]
    assert "split" not in problem.folds[2].table("train")


def test_a_tenth_of_train_stands_in_for_a_missing_validation_part(tmp_path, table):
    rows = rows_of(problem_with(tmp_path, table.assign(split=["train"] * 150 + ["test"] * 50), split="given"))
    assert list(map(len, rows)) == [135, 15, 50] and rows[2] == list(range(150, 200))


@pytest.mark.parametrize("split", [[0.6, 0.2, 0.2], "ordered"])
def test_no_group_straddles_a_split_that_we_make(tmp_path, table, split):
    groups = np.random.default_rng(0).integers(30, size=200)
    problem = problem_with(tmp_path, table.assign(owner=groups), split=split, group_column="owner")
    for fold in problem.folds.values():
        owners = [owner for rows in fold.rows.values() for owner in set(groups[rows])]
        assert len(owners) == len(set(owners))


def test_a_given_split_that_parts_a_group_is_warned_of(tmp_path, table, capsys):
    problem_with(
        tmp_path, table.assign(split=PARTS * 40, owner=np.arange(200) // 5), split="given", group_column="owner"
    )
    assert "puts 40 groups in more than one part" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("parts", "cause"), [(None, "needs a column named split"), (["train"], "needs a test part"), (["x"], "line 2")]
)
def test_a_given_split_that_is_not_there_is_refused(tmp_path, table, parts, cause):
    with pytest.raises(InputError, match=cause):
        problem_with(tmp_path, table.assign(split=parts * 200) if parts else table, split="given")


@pytest.mark.parametrize("split", ["given", "ordered", [0.6, 0.2, 0.2]])
def test_other_test_values_in_the_file_change_no_design_of_any_approach(tmp_path, split):
    table = houses(tmp_path / "made.csv").assign(**{"split": PARTS * 40} if split == "given" else {})
    honest = problem_with(tmp_path / "honest", table, split=split)
    test = honest.folds[2].rows["test"]
    assert not set(test) & set(np.concatenate([*honest.folds[1].rows.values()]))
    table.loc[test, "price"] *= -1
    changed = problem_with(tmp_path / "changed", table, split=split)
    for approach in APPROACHES:
        first, second = (pd.DataFrame(trace_of(problem, approach)) for problem in (honest, changed))
        assert first.design.equals(second.design) and first.validation_score.equals(second.validation_score)
        assert first.test_score.iloc[-1] < second.test_score.iloc[-1]


def given(tmp_path, application, path, name="own", **settings):
    top = {"datasets": {name: {"split": "given"} | ({"path": path} if path else {})}}
    return experiment(tmp_path, application, datasets=[name], top=top, **settings)


def test_folders_give_the_parts_of_images(tmp_path):
    for shade, part in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 3):
        for label in (0, 1):
            (folder := tmp_path / "images" / part / f"class{label}").mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), 10 * shade + label).save(folder / f"{shade}.png")
    fold = problem_of(given(tmp_path, "cnn", "images")).folds[2]
    shades = [sorted(set(fold.inputs(part).ravel() // 10)) for part in fold.rows]
    assert shades == [[0, 1, 2, 3], [4, 5], [6, 7, 8]]


def test_fashion_mnist_is_tested_on_its_own_test_images(tmp_path):
    if not Path("/usr/share/datasets/fashion-mnist").exists():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    fold = problem_of(given(tmp_path, "cnn", None, "fashion-mnist")).folds[2]
    assert [len(rows) for rows in fold.rows.values()] == [54_000, 6_000, 10_000]
    assert fold.labels("test")[:5].tolist() == [9, 2, 1, 1, 6]


def test_a_dataset_without_parts_is_refused(tmp_path):
    with pytest.raises(InputError, match="comes in parts"):
        problem_of(given(tmp_path, "cnn", None, "digits"))
