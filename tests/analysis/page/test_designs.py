"""Why an approach won, and on what terms, for an application whose genes are known."""

import json
import shutil

import pandas as pd
import pytest

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.page.cautions import cautions
from onmar.analysis.page.designs import designs_section
from onmar.analysis.page.methods import methods
from onmar.pipeline import load_results
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.storage.folder import Folder

from support import experiment, run_in_process

SOURCE = """
import numpy as np
from onmar.pipeline import Application, Chromosome, Interval, Keep

class Known(Application):
    space = Chromosome({"decides": ["a", "b", "c"], "late": [0, 1], "idle": Interval(0, 1), "unread": [1, 2, 3]})

    def start(self):
        return np.zeros(2)

    def effective(self, state, design):
        return {gene: value for gene, value in design.items() if gene != "unread"}

    def step(self, state, design, rng):
        gain = 0.02 * "abc".index(design["decides"]) + 0.03 * design["late"] * (state[0] >= 7)
        return state + (1, gain + rng.normal(0, 0.002))

    def predict(self, state, part):
        labels = self.fold.labels(part)
        return np.where(np.arange(len(labels)) < (0.2 + state[1]) * len(labels), labels, (labels + 1) % 10)

def spendthrift(context, moment):
    rng = context.rng(moment.timestep, "designs")
    count = 1 if moment.timestep == 3 else 9
    return Keep([moment.step(moment.lineages[0], context.space.sample(rng)) for _ in range(count)][:1])
"""


def known(home, out, approaches, **keys):
    home.mkdir(exist_ok=True)
    (home / "known.py").write_text(SOURCE)
    plugins = {"applications": {"known": "known.py:Known"}, "approaches": {"spendthrift": "known.py:spendthrift"}}
    top = {"plugins": plugins} | keys.pop("top", {})
    keys = {"runs": 2, "timesteps": 10, "population": 12, "generations": 2, "budget": 30} | keys
    run_in_process(experiment(home, "known", approaches=approaches, top=top, **keys), out)
    return Folder(out)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("known")
    return known(home, home / "first", ["baseline", "frugal", "spendthrift"])


@pytest.fixture(scope="module")
def study(folder):
    return study_of_folder(folder)


@pytest.fixture(scope="module")
def tables(study):
    return {table.name: table.frame for table in designs_section(study).tables}


def test_it_finds_the_gene_that_decides_and_the_one_that_matters_late(tables):
    importance = tables["importance"].set_index("gene").importance
    assert list(importance.index) == ["decides", "late", "idle", "unread"] and importance.sum() == pytest.approx(1)
    assert importance.decides > 0.6 and importance.late > 3 * importance.idle and importance.unread == 0
    late = tables["importance-by-stage"].set_index("gene").loc["late"]
    assert late.late > 10 * max(late.early, late.middle)
    effects = tables["gene-values"].query("gene == 'decides'").set_index("value").effect
    assert effects.diff()[1:].tolist() == pytest.approx([0.02, 0.02], abs=0.005)
    winners = tables["genes"].query("approach == 'baseline'").set_index("gene")
    assert "unread" not in winners.index and winners.late["late"] == "1 (100%)"


def test_a_searchs_gain_is_its_best_score_less_that_of_the_current_design(folder, tables):
    rows = load_results(folder.root, "evaluations").query("approach == 'baseline' and timestep > 0")
    is_current = [json.loads(row.design).items() <= json.loads(row.parent_design).items() for row in rows.itertuples()]
    searches = ["run", "timestep"]
    gains = 100 * (rows.groupby(searches).score.max() - rows[is_current].set_index(searches).score)
    (found,) = tables["search-gains"].itertuples()
    assert (found.searches, found.mean_gain) == (18, pytest.approx(gains.mean()))
    assert found.within_margin == pytest.approx((gains < 1)[pd.MultiIndex.from_frame(rows[searches])].mean())


def test_show_leaves_out_an_unread_gene(folder, onmar):
    shown = onmar("show", folder.root, "known/digits/baseline/0")[1].partition("last design")[0]
    assert "decides c" in shown and "unread" not in shown


def test_a_rule_that_overspends_is_named_and_is_not_drawn_as_a_gate(study):
    assert any("spendthrift made up to 82 evaluations, or 2.7 times the budget" in each for each in cautions(study))
    assert not len(study.trace_summaries["known", "digits"].searched)


def test_a_damaged_file_of_evaluations_is_named_and_spoils_nothing(folder, tmp_path):
    shutil.copytree(folder.root, tmp_path / "out")
    (tmp_path / "out/evaluations/known/digits/baseline/run-000.parquet").write_text("PAR1")
    study = study_of_folder(Folder(tmp_path / "out"))
    assert "baseline/run-000" in study.gaps[0] and study.evaluation_summaries["known", "digits"].importance


def test_folders_pool_what_is_the_same_and_part_what_is_not(folder, tmp_path):
    other = known(tmp_path, tmp_path / "second", ["baseline", "frugal"], runs=3, budget=20)
    study = study_of_folder(folder, other)
    runs = study.results.groupby("approach").size().to_dict()
    assert runs == {"baseline": 3, "frugal": 2, "frugal@second": 3, "spendthrift": 2}
    assert any("budget is 30 in first and 20 in second" in each for each in cautions(study))
    assert "frugal@second is frugal with budget = 20" in methods(study, [])


def test_folders_whose_runs_do_not_pair_are_refused_with_each_difference(folder, onmar, tmp_path):
    top = {"seed": 1, "datasets": {"digits": {"limit": 900, "split": [0.5, 0.25, 0.25]}}}
    other = known(tmp_path, tmp_path / "second", ["static"], runs=1, timesteps=1, top=top)
    with pytest.raises(InputError) as refusal:
        study_of_folder(folder, other)
    for difference in ("seed is 0 in one and 1", "limit is not set in one and 900", "split is folds in one"):
        assert difference in str(refusal.value)
    assert "needs --out" in onmar("report", folder.root, other.root)[2]
