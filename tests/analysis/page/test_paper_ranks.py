"""Our ranks beside those of the OnMAR paper's Table 3."""

import pandas as pd
import pytest

from onmar.analysis.loading.study import Study, tidy
from onmar.analysis.page.evidence import ranks_section
from onmar.analysis.statistics.comparisons import pairwise
from onmar.analysis.statistics.published import APPROACHES

# Every run of a higher level beats every run of a lower one.
LEVELS = dict(zip(APPROACHES, (0.8, 0.8, 0.7, 0.7, 0.5, 0.5, 0.3), strict=True))


def rank_tables(levels, datasets, application="clustering", without=()):
    rows = [
        (application, dataset, name, run, level + run / 1000)
        for dataset in datasets
        for name, level in levels.items()
        for run in range(6)
        if (dataset, name) not in without
    ]
    results = pd.DataFrame(rows, columns=["application", "dataset", "approach", "run", "test_score"])
    study = Study("x", tidy(results.assign(metric="accuracy")))
    return {table.name.partition("_")[0]: table for table in ranks_section(study, pairwise(study)).tables}


@pytest.mark.parametrize("others", [{}, {"learned": 0.9, "last-score": 0.6}])
def test_other_approaches_and_datasets_do_not_change_the_ranks_beside_the_papers(others):
    tables = rank_tables(others | dict(reversed(LEVELS.items())), ["mnist", "digits", "cifar10"])
    beside = tables["paper-ranks"]
    assert beside.headings == ["dataset", *APPROACHES]
    assert {name: ranks for name, *ranks in beside.cells} == {
        "mnist": ["1 (2)", "1 (1)", "2 (4)", "2 (3)", "3 (5)", "3 (5)", "4 (5)"],
        "cifar10": ["1 (2)", "1 (1)", "2 (2)", "2 (2)", "3 (3)", "3 (3)", "4 (3)"],
        "average rank": ["1 (2)", "1 (1)", "2 (3)", "2 (2.5)", "3 (4)", "3 (4)", "4 (4)"],
        "normalised rank": ["1 (2)", "1 (1)", "2 (4)", "2 (3)", "3 (5)", "3 (5)", "4 (5)"],
    }
    assert tables["rank-table"].frame["offmar-xgb"][0] == 4 + len(others)


def test_a_dataset_that_lacks_one_of_the_seven_is_left_out():
    tables = rank_tables(LEVELS, ["mnist", "cifar10"], without=[("mnist", "onmar-rf")])
    assert list(tables["paper-ranks"].frame.dataset) == ["cifar10", "average rank", "normalised rank"]


@pytest.mark.parametrize(
    ("levels", "dataset", "application"),
    [
        (LEVELS, "digits", "clustering"),
        (LEVELS, "mnist", "templates"),
        ({"baseline": 0.8, "onmar-xgb": 0.7}, "mnist", "cnn"),
        ({"learned": 0.8, "frugal": 0.7}, "mnist", "cnn"),
        ({"baseline": 0.8}, "mnist", "cnn"),
    ],
)
def test_there_is_no_such_table_where_the_paper_has_nothing_to_compare(levels, dataset, application):
    assert list(rank_tables(levels, [dataset], application)) == ["rank-table", "ranks"]
