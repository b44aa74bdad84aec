import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from onmar.analysis.figures.canvas import Canvas
from onmar.analysis.figures.looks import looks_for
from onmar.analysis.figures.overview import gain_heatmap
from onmar.analysis.figures.style import styled
from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.page.answers import answers
from onmar.analysis.page.evidence import results_section
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.folder import Folder

from latex_document import assert_latex_fits
from support import experiment, run_in_process

ODD = ["<script>alert(1)</script>", "_a_50% $x^$ & #{b}", "=SUM(A1)", "[~\\input|`*--]"]


def table_of(path, approaches, datasets=("digits",)):
    rng = np.random.default_rng(0)
    rows = [
        ("cnn", dataset, name, run, rng.random()) for dataset in datasets for name in approaches for run in range(4)
    ]
    pd.DataFrame(rows, columns=["application", "dataset", "approach", "run", "test_accuracy"]).to_csv(path, index=False)
    return path


def test_an_unfinished_experiment_gets_every_kind_of_figure_and_its_gaps_named(onmar, tmp_path):
    out = tmp_path / "out"
    approaches = ["baseline", "onmar-knn", "offmar-knn"]
    run_in_process(experiment(tmp_path, runs=3, approaches=approaches, theta_p=2, generations=1), out)
    results = out / "results" / "clustering" / "digits"
    (results / "baseline" / "run-002.parquet").unlink()
    damaged = results / "onmar-knn" / "run-001.parquet"
    damaged.write_bytes(damaged.read_bytes()[:40] + bytes(300) + damaged.read_bytes()[340:])
    assert onmar("report", out)[:2] == (0, f"{out}/report/index.html\n")
    page = (out / "report" / "index.html").read_text()
    for words in (
        "without a result yet",
        "damaged results file",
        "never reused",
        "kept the best tenth",
        "7 runs of 3 approaches",
    ):
        assert words in page
    for kind in ("png", "pdf"):
        assert {path.name.split("_")[0] for path in out.glob(f"report/figures/*.{kind}")} == {
            "accuracy", "runtime", "gain", "stages", "cost", "predictions", "searches", "lead", "learning-curves",
            "progress-cpu", "progress-evaluations", "importance", "gene-values", "winning", "search-gains",
        }  # fmt: skip
    assert all(
        link.startswith(("#", "data:")) or (out / "report" / link).is_file()
        for link in re.findall(r'(?:href|src)="([^"]*)"', page)
    )
    assert list(pd.read_csv(out / "report/tables/pairwise.csv"))[:9] == [
        "application", "dataset", "approach", "versus", "u", "p_two_sided", "p_greater", "p_holm", "a12",
    ]  # fmt: skip
    assert list(pd.read_csv(out / "report/tables/ranks.csv")) == ["application", "dataset", "approach", "wins", "rank"]

    assert "had 6 timesteps" in (out / "report/methods.md").read_text()
    assert onmar("report", out / "report/tables/results.csv", "--out", tmp_path / "again")[0] == 0
    assert (tmp_path / "again/report/tables/pairwise.csv").read_text() == (
        out / "report/tables/pairwise.csv"
    ).read_text()


def test_odd_names_stay_text_and_the_latex_compiles(onmar, tmp_path):
    assert onmar("report", table_of(tmp_path / "t.csv", ODD, ["../up", "Up", *ODD[1:3]]), "--out", tmp_path)[0] == 0
    report = tmp_path / "report"
    assert (
        "<script" not in (report / "index.html").read_text() and "&lt;script&gt;" in (report / "index.html").read_text()
    )
    assert not any(re.search(r"(?m)(^|,)\"?=", path.read_text()) for path in report.glob("tables/*.csv"))
    assert r"\<script\>" in (report / "tables" / "ranks.md").read_text()
    assert len(list(report.glob("figures/accuracy*.png"))) == 4 and list(report.glob("figures/critical*.pdf"))
    assert_latex_fits(report)


def test_the_latex_of_the_papers_grid_fits_the_text_width(onmar, tmp_path, monkeypatch):
    monkeypatch.setattr("onmar.analysis.page.pictures._files_of", lambda each, _: {f"figures/{each.name}.png": b""})
    cells = [cell for cell in load_experiment("paper").cells() if cell.run < 8]
    table, rng = pd.DataFrame(cells), np.random.default_rng(0)
    table["test_accuracy"], table["cpu_seconds"] = rng.random(len(table)), 1e5 * rng.random(len(table))
    table.assign(seconds=table.cpu_seconds).to_csv(tmp_path / "t.csv", index=False)
    assert onmar("report", tmp_path / "t.csv", "--out", tmp_path)[0] == 0
    main = (tmp_path / "report/tables/main.tex").read_text()
    assert (main.count("\\toprule"), main.count("\\textbf")) == (1, 17)
    assert_latex_fits(tmp_path / "report")


def test_a_dollar_in_a_figure_is_no_formula():
    with styled(["DejaVu Sans"]):
        canvas = Canvas(4, {}, ODD[1])
        gain_heatmap(canvas, pd.DataFrame([[0.5]], index=["Ελληνικά"], columns=[ODD[1]]))
        figure = canvas.finished()
        figure.draw_without_rendering()
        assert not any(label.get_parse_math() for label in figure.axes[0].get_xticklabels())


def test_a_new_report_removes_its_own_old_files_and_nobody_elses(onmar, tmp_path):
    onmar("report", table_of(tmp_path / "t.csv", ["a", "b"], ["old"]), "--out", tmp_path)
    (tmp_path / "report" / "figures" / "mine.png").touch()
    assert onmar("report", table_of(tmp_path / "t.csv", ["a"], ["new"]), "--out", tmp_path)[0] == 0
    assert sorted(path.name for path in tmp_path.glob("report/figures/*.png")) == ["accuracy_cnn_new.png", "mine.png"]
    assert not re.search("OffMAR|[Gg]ate|CPU", (tmp_path / "report" / "index.html").read_text().partition("data:")[0])


def test_twelve_approaches_differ_in_colour_and_without_it():
    looks = looks_for(list("abcdefghijkl")).values()
    assert len({look.colour for look in looks}) == len({(look.marker, look.hollow) for look in looks}) == 12


def test_a_table_of_errors_is_reported_with_its_reference(onmar, tmp_path):
    table = pd.read_csv(table_of(tmp_path / "t.csv", ["a", "b"])).rename(columns={"test_accuracy": "Test score"})
    table["Test score"] += 10 * (table.approach == "a")
    table.assign(metric="RMSE").to_csv(tmp_path / "t.csv", sep=";", index=False)
    assert onmar("report", tmp_path / "t.csv", "--out", tmp_path, "--reference", "A")[0] == 0
    assert "b has the lowest mean test RMSE" in (tmp_path / "report/index.html").read_text()
    assert pd.read_csv(tmp_path / "report/tables/reference.csv").lead.item() > 90


@pytest.mark.slow
def test_a_report_made_on_several_cores_has_the_same_files(onmar, tmp_path, monkeypatch):
    out = tmp_path / "out"
    flowers = tmp_path / "flowers.csv"
    load_iris(as_frame=True).frame.to_csv(flowers, index=False)
    datasets = {name: {"path": flowers.name, "label_column": "target"} for name in ("first", "second")}
    settings = {"datasets": list(datasets), "timesteps": 2, "generations": 1, "depth": 1}
    run_in_process(experiment(tmp_path, "templates", runs=2, top={"datasets": datasets}, **settings), out)
    next(out.glob("traces/*/*/*/run-001.parquet")).unlink()
    monkeypatch.setattr("onmar.analysis.page.pictures._PICTURES_PER_HELPER", 1)
    monkeypatch.setattr("onmar.analysis.loading.from_folder._CELLS_PER_HELPER", 1)
    monkeypatch.setattr("onmar.pipeline.common.helpers.available_memory", lambda: 2**40)
    files = {}
    for cores in (1, 2):
        monkeypatch.setattr("onmar.pipeline.common.helpers.available_cores", lambda cores=cores: cores)
        assert onmar("report", out)[0] == 0
        files[cores] = {path: path.read_bytes() for path in out.glob("report/**/*.*")}
        shutil.rmtree(out / "report")
    assert b"trace that is missing" in files[2][out / "report/index.html"]
    assert sum(path.parent.name == "figures" for path in files[1]) > 4
    assert files[1] == files[2]


def test_last_and_best_states_are_told_apart_and_compared_on_equal_terms(tmp_path):
    out = tmp_path / "out"
    run_in_process(experiment(tmp_path, runs=3, approaches=["baseline", "frugal"], generations=1), out)
    study = study_of_folder(Folder(out))
    traces = pd.read_parquet(out / "traces").sort_values("timestep", ascending=False, ignore_index=True)
    at_best = traces.loc[traces.groupby(["approach", "run"]).validation_score.idxmax()].groupby("approach").test_score
    main, reference, best = results_section(study, []).tables
    assert best.frame.at_best.tolist() == pytest.approx(at_best.mean().tolist())
    assert best.frame.reports.tolist() == ["last", "best"] and best.frame.at_best[1] == best.frame.reported[1]
    text = " ".join(answers(study)[0].details)
    for place in (text, main.note, reference.note):
        assert "frugal reports its best state, and baseline reports its last." in place
    lead = re.search(r"With each at its best on validation, \w+ is ([\d.]+) points", text)
    assert float(lead[1]) == pytest.approx(100 * np.ptp(at_best.mean()), abs=0.05)
