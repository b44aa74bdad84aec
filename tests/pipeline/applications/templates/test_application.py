import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.applications.templates.rows import FullyPreparedRows
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.templates.text import parse

from saved_models import keeping, run_here
from support import experiment, loans, problem_of, trace_of
from text_tables import notes


def on_loans(folder, **keys):
    top = {"datasets": {"loans": {"path": "loans.csv", "label_column": "repaid"} | keys}}
    return problem_of(
        experiment(folder, "templates", datasets=["loans"], timesteps=4, population=3, fit_seconds=0.03, top=top)
    )


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    loans((folder := tmp_path_factory.mktemp("loans")) / "loans.csv", 1000)
    return on_loans(folder)


@pytest.mark.parametrize("approach", APPROACHES)
def test_every_approach_designs_templates(problem, approach):
    assert trace_of(problem, approach)[-1].test_accuracy > 0.7


def test_each_timestep_learns_from_more_rows_and_the_last_from_all(problem):
    application, sizes = problem.application(2), []
    state = application.start()
    for _ in range(4):
        state = application.step(state, {"template": "KNN"}, np.random.default_rng(0))
        sizes.append(state.model[0].model_.n_samples_fit_)
    assert sizes == [19, 47, 119, 300]


def test_the_space_keeps_to_its_depth(problem):
    space, rng = problem.application(2).space, np.random.default_rng(0)
    design, depths = space.sample(rng), set()
    for _ in range(300):
        design = space.crossover(space.mutate(design, 1, rng), space.sample(rng), rng)[0]
        depths.add(parse(design["template"]).depth)
    assert depths >= {0, 1} and max(depths) <= 2


def test_a_table_keeps_its_words_and_never_parts_a_group(tmp_path):
    table = loans(tmp_path / "loans.csv")
    table.assign(Client=np.arange(300) // 5, row=np.arange(300)).to_csv(tmp_path / "loans.csv", index=False)
    fold = on_loans(tmp_path, group_column="client", ignore_columns=["age"]).folds[2]
    train, test = fold.table("train"), fold.table("test")
    assert list(train.columns) == ["income", "town", "row"] and not set(train.row // 5) & set(test.row // 5)
    assert list(train.town) == list(table.town.str.lower()[train.row.astype(int)])
    with pytest.raises(InputError, match="unknown column 'agee'"):
        on_loans(tmp_path, ignore_columns=["agee"])


def after_four_steps(application, template):
    state = application.start()
    for _ in range(4):
        state = application.step(state, {"template": template}, np.random.default_rng(0))
    return state


def test_a_wild_cell_is_named_and_flattens_its_column_only_for_a_state_that_was_saved_earlier(tmp_path, capsys):
    table = loans(tmp_path / "loans.csv", 600)
    table.assign(income=table.income.where(table.index % 60 > 0, 1e20)).to_csv(tmp_path / "loans.csv", index=False)
    application = on_loans(tmp_path).application(2)
    assert "income is 1e+20 on line 2" in capsys.readouterr().err
    saved = application.save(after_four_steps(application, "Logistic"))
    assert application.score(application.load(saved), "test").accuracy > 0.9
    del saved["guarded"]
    assert application.score(application.load(saved), "test").accuracy < 0.8


@pytest.mark.parametrize(("unit", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e11)])
def test_a_quantity_is_learned_in_any_unit(tmp_path, unit, offset):
    table = loans(tmp_path / "loans.csv", 600)
    table.assign(repaid=unit * table.income + offset).to_csv(tmp_path / "loans.csv", index=False)
    application = on_loans(tmp_path, task="regression").application(2)
    predicted = application.predict(after_four_steps(application, "GradientBoostingRegressor(rate=0.3)"), "test")
    assert np.std(predicted - application.fold.labels("test")) < 0.3 * unit


def dated_notes(path, rows, seed, start):
    """The class needs the text, the day of the week, and one of sixty shops."""
    table, rng = notes(rows, seed=seed), np.random.default_rng(seed)
    days, shops = pd.Timestamp(start) + pd.to_timedelta(rng.integers(700, size=rows), "D"), rng.integers(60, size=rows)
    votes = 1 * (table.topic == "t1") + (days.day_of_week > 3) + shops % 2
    table = table.assign(day=days.strftime("%Y-%m-%d"), shop=[f"s{each}" for each in shops], topic=votes > 1)
    table.to_csv(path, index=False)
    return table


def on_notes(folder, **settings):
    data = {"path": folder / "notes.csv", "label_column": "topic"}
    return problem_of(keeping(folder, "templates", data, timesteps=4, **settings)).application(2)


def test_the_full_preparation_reads_dates_text_and_many_categories_and_survives_an_odd_date(tmp_path, capsys):
    table = dated_notes(tmp_path / "notes.csv", 2000, 0, "2020-01-01")
    table.loc[on_notes(tmp_path).fold.rows["test"][0], "day"] = "unknown"
    table.to_csv(tmp_path / "notes.csv", index=False)
    basic, full, again = (on_notes(tmp_path, preparation=each) for each in ("basic", "full", "full"))
    assert "note is free text. Unless templates have preparation" in " ".join(capsys.readouterr().err.split())
    assert basic.score(after_four_steps(basic, "Logistic"), "test").accuracy < 0.7
    state = after_four_steps(full, "Logistic")
    assert full.score(state, "test").accuracy > 0.88
    np.testing.assert_array_equal(again.predict(again.load(full.save(state)), "test"), full.predict(state, "test"))


def test_the_full_preparation_sees_no_label_but_those_of_the_timesteps_own_rows(tmp_path):
    dated_notes(tmp_path / "notes.csv", 1000, 0, "2020-01-01")
    fold = on_notes(tmp_path).fold
    labels = 1 - fold.dataset.labels
    labels[fold.rows["train"][:200]] ^= 1
    other = replace(fold, dataset=replace(fold.dataset, labels=labels))
    first, second = (FullyPreparedRows(each, np.arange(300)).stage(200) for each in (fold, other))
    np.testing.assert_array_equal(first.train, second.train)
    np.testing.assert_array_equal(first.inputs(fold, "test"), second.inputs(other, "test"))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_kept_or_exported_model_reads_dates_and_texts_that_its_dataset_never_had(tmp_path, onmar, task):
    table = dated_notes(tmp_path / "notes.csv", 2000, 0, "2020-01-01")
    table.assign(topic=1 * table.topic).to_csv(tmp_path / "notes.csv", index=False)
    new = dated_notes(tmp_path / "new.csv", 200, 1, "2020-03-01")
    new.assign(day=new.day + " 00:00").to_csv(tmp_path / "new.csv", index=False)
    data = {"path": tmp_path / "notes.csv", "label_column": "topic", "task": task}
    cell = run_here(keeping(tmp_path, "templates", data, preparation="full", depth=0, budget=12), tmp_path / "out")
    assert onmar("export", tmp_path / "out", cell, "--out", tmp_path / "model")[0] == 0
    status, output, messages = onmar("apply", tmp_path / "model", tmp_path / "new.csv")
    assert (status, messages) == (0, "") and onmar("apply", tmp_path / "out", cell, tmp_path / "new.csv")[1] == output
    assert np.mean((pd.read_csv(io.StringIO(output)).prediction > 0.5) == new.topic) > 0.85
    new.assign(day="soon").to_csv(tmp_path / "new.csv", index=False)
    assert "not written as the dates in" in onmar("apply", tmp_path / "model", tmp_path / "new.csv")[2]
