import string

import numpy as np
import pandas as pd
import pytest

from onmar.analysis.page.latex import as_latex, as_latex_column
from onmar.analysis.page.tables import Table

from latex_document import assert_latex_fits

LONG = ["baseline", "pbt", "baseline_with_a_much_smaller_population", "random-search-with-budget-60", "W" * 60]
ALPHABETS = [string.ascii_lowercase + "__--", "bpoe", string.ascii_letters + string.digits + "._- ", "WM%f!é"]


def drawn_names(rng, count):
    def name():
        return "".join(rng.choice(list(rng.choice(ALPHABETS)), rng.choice([1, 4, 9, 25, 58])))

    return [f"{name()}{index}" for index in range(count)]


def report_on(folder, onmar, applications, datasets, approaches, size=1):
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([applications, datasets, approaches, range(3)])
    table = cells.to_frame(index=False, name=["application", "dataset", "approach", "run"])
    table = table.assign(test_score=size * rng.random(len(table)), metric="rmse", seconds=1e4 * rng.random(len(table)))
    table.to_csv(folder / "t.csv", index=False)
    assert onmar("report", folder / "t.csv", "--out", folder)[0] == 0
    return folder / "report"


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("onmar.analysis.page.pictures._files_of", lambda each, _: {f"figures/{each.name}.png": b""})


def test_five_approaches_with_long_names_fit_a_page_and_a_column(onmar, tmp_path):
    report = report_on(tmp_path, onmar, ["clustering", "my_own_application"], ["electricity_in_new_south_wales"], LONG)
    wide, narrow = ((report / f"tables/main{form}.tex").read_text() for form in ("", ".column"))
    assert r"\caption{Main results. Mean test RMSE with its 95\% interval." in wide
    assert r"\label{tab:main}" in wide and r"\label{tab:main-column}" in narrow
    assert narrow.count(r"\toprule") == 1 and narrow.count(r"\textbf") == wide.count(r"\textbf") == 2
    assert 'href="tables/main.column.tex"' in (report / "index.html").read_text()
    assert_latex_fits(report)


@pytest.mark.parametrize("seed", range(3))
def test_any_names_and_sizes_of_scores_fit(seed, onmar, tmp_path):
    rng = np.random.default_rng(seed)
    names = (drawn_names(rng, rng.integers(2, most)) for most in (3, 4, 7))
    assert_latex_fits(report_on(tmp_path, onmar, *names, size=10.0 ** rng.integers(-4, 7)))


def test_a_table_that_is_turned_keeps_each_score_with_its_approach_and_mark():
    names = [f"a-rather-long-name-of-approach-{number}" for number in range(6)]
    frame = pd.DataFrame([["iris", *(f"0.{number} ± 0.01" for number in range(6))]], columns=["dataset", *names])
    text = as_latex_column(Table("main", "", "", frame, by_approach=True, marks={(0, 3): "best", (0, 5): "tied"}))
    assert r"approach-2 & \textbf{0.2} $\pm$ 0.01" in text and r"approach-4 & 0.4$^\dagger$ $\pm$ 0.01" in text


def test_a_long_table_goes_on_in_further_floats_with_every_row_once():
    text = as_latex(Table("long", "Long", "", pd.DataFrame({"dataset": [f"d{row}" for row in range(130)], "n": 1})))
    assert [text.count(f"\nd{row} & 1 ") for row in range(130)] == [1] * 130
    assert (text.count(r"\begin{table*}"), text.count("(continued)"), text.count(r"\label")) == (3, 2, 1)
