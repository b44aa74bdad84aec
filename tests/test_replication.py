"""docs/replication.md against the tables that lie beside it."""

import re

import pandas as pd
import pytest
from PIL import Image

from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.statistics.looking import stops_of_study
from onmar.pipeline.experiment.file import load_experiment

from support import ROOT

PAGE = (ROOT / "docs/replication.md").read_text()
RESULTS = ROOT / "docs/replication/results.csv.gz"


@pytest.fixture
def replication(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import replication

    return replication


@pytest.fixture(scope="module")
def study():
    return study_of_table(RESULTS)


def test_the_table_holds_every_cell_that_the_shipped_experiment_asks_for(study):
    experiment, stops = load_experiment("replication"), stops_of_study(study)
    needed = {tuple(cell) for cell in experiment.cells() if not stops.is_stopped(cell)}
    found = study.results[["application", "dataset", "approach", "run"]]
    assert set(found.itertuples(index=False, name=None)) == needed
    assert {"/".join(pair): looks for pair, looks in study.stopping_rule.looks.items()} == {
        pair: experiment.looks_of(pair) for pair in experiment.setups
    }
    versions = {code.split(" + ")[0] for code in study.results.code}
    assert not study.gaps and len(versions) == 1 and RESULTS.stat().st_size < 1e6


def test_the_pages_tables_come_from_the_results(replication, study):
    assert replication.MARKDOWN_TABLE.findall(PAGE) == list(replication.tables(study))


def test_the_pictures_were_drawn_from_the_results(replication):
    shown = re.findall(r"!\[.*\]\(replication/(.*)\)", PAGE)
    assert shown == list(replication.FIGURES)
    for name in shown:
        with Image.open(replication.FOLDER / name) as picture:
            assert picture.info["Source"] == replication.digest()


def test_the_text_and_the_readme_give_no_effect_that_the_tables_lack(replication):
    def figures(text):
        return set(re.findall(r"\d+\.\d+|\d+%", text))

    quoted = [line for line in (ROOT / "README.md").read_text().splitlines() if "docs/replication.md" in line]
    text = replication.MARKDOWN_TABLE.sub("", PAGE).replace("95% interval", "") + "".join(quoted)
    assert figures(text) <= figures("".join(replication.MARKDOWN_TABLE.findall(PAGE)))


def test_an_effect_is_the_mean_of_the_paired_differences():
    """Worked out with pandas alone."""
    results = pd.read_csv(RESULTS)
    scores = results.pivot(index=["application", "dataset", "run"], columns="approach", values="test_score")
    gaps = 100 * (scores["learned"] - scores["baseline"]).groupby(["application", "dataset"]).mean()
    (row,) = re.findall(r"(?m)^\| minus the baseline \|.*", PAGE)
    assert re.findall(r"(\S+) \(", row) == [f"{gap:+z.1f}" for gap in gaps.groupby("application").mean()]
