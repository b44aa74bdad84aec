import numpy as np
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.templates.text import parse

from support import experiment, loans, problem_of, trace_of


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
