"""A user's own application, from a first experiment through `onmar learn` to a second one."""

import json
import runpy
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.page.methods import methods
from onmar.pipeline import load_results, run_once
from onmar.pipeline.api.learn import learn, learn_from, read_materials
from onmar.pipeline.policies.stored import read_policies
from onmar.pipeline.storage.folder import Folder

from support import assert_same_scores, checkpoints, experiment, finished, loans, run_in_process

# Of its 96 designs, those with the right tool gain most, and more so with a larger size.
SOURCE = """
import os, signal
from pathlib import Path

from onmar.pipeline import Application, Chromosome

LIFE = Path(__file__).with_name("life")


class Dig(Application):
    space = Chromosome({"tool": list("abcdefghijkl"), "size": [1, 2, 3, 4], "hand": ["left", "right"]})
    steps = 0

    def start(self):
        return 0

    def step(self, depth, design, rng):
        Dig.steps += 1
        if LIFE.exists() and Dig.steps == int(LIFE.read_text()):
            os.kill(os.getpid(), signal.SIGKILL)
        return depth + int(rng.integers(2)) + (design["size"] if design["tool"] == "k" else 0)

    def predict(self, depth, part):
        labels = self.fold.labels(part).copy()
        labels[depth:] = 1 - labels[depth:]
        return labels
"""


def dig(folder, datasets, approaches, top=None, source=SOURCE, **settings):
    """`datasets` gives each table's seed."""
    folder.mkdir(exist_ok=True)
    (folder / "dig.py").write_text(source)
    for name, seed in datasets.items():
        loans(folder / f"{name}.csv", 500, seed)
    keys = {
        "plugins": {"applications": {"dig": "dig.py:Dig"}},
        "datasets": {name: {"path": f"{name}.csv", "label_column": "repaid"} for name in datasets},
    }
    settings = {"datasets": list(datasets), "medium": "tables", "budget": 18} | settings
    return experiment(folder, "dig", approaches=approaches, top=keys | (top or {}), **settings)


def guided(folder, policy, datasets=None, top=None, **settings):
    variants = {"variants": {"mine": {"approach": "learned", "policy": policy}}}
    return dig(folder, datasets or {"new": 9}, ["mine"], variants | (top or {}), **settings)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    file = dig(folder, {"north": 1, "south": 2}, ["baseline", "pbt"], runs=2, population=20, budget=120)
    run_in_process(file, folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def policy(taught):
    learn([taught], taught.with_name("policy"))
    return taught.with_name("policy")


def test_it_says_what_it_learned_from_and_how_well_it_predicts_what_it_left_out(taught, onmar, tmp_path):
    status, output, _ = onmar("learn", taught, "--out", tmp_path / "policy")
    assert status == 0 and f"{len(load_results(taught, 'evaluations')):,} evaluations on 2 datasets" in output
    (policy,) = read_policies(tmp_path / "policy")
    for family in policy.families:
        (source,) = family.sources
        assert source.concordance > 0.6 and source.name in output and f"{source.concordance:.0%}" in output
    assert {path.suffix for path in (tmp_path / "policy").iterdir()} == {".json", ".gz"}
    assert onmar("learn", taught, "--out", tmp_path / "policy")[0] == 2


def test_a_policy_pays_on_another_dataset_and_a_killed_run_resumes_to_the_same_scores(policy, run, tmp_path):
    top = {"checkpoint_minutes": 1e-9, "variants": {"mine": {"approach": "learned", "policy": policy}}}
    file = dig(tmp_path, {"new": 9}, ["mine", "learned"], top, runs=3)
    run(file, tmp_path / "spared")
    scores = load_results(tmp_path / "spared").groupby("approach").test_score.mean()
    assert scores["mine"] > scores["learned"] + 0.1
    for life in (5, 7):
        (tmp_path / "life").write_text(str(life))
        run(file, tmp_path / "killed", status=1)
        assert checkpoints(tmp_path / "killed")
    (tmp_path / "life").unlink()
    run(file, tmp_path / "killed")
    assert_same_scores(tmp_path / "killed", tmp_path / "spared")

    text = methods(study_of_folder(Folder(tmp_path / "spared")), [])
    assert "came from evaluations on 2 datasets: north and south" in text and "learned had no policy" in text


def test_a_copy_under_another_name_is_left_out_of_the_policy(policy, run, tmp_path):
    run(guided(tmp_path, policy, {"disguised": 1}), tmp_path / "out")
    (prepared,) = json.loads((tmp_path / "out/manifest.json").read_text())["prepared"].values()
    assert (prepared["policy"]["learned_from"], prepared["policy"]["left_out"]) == (["south"], ["north"])
    assert "learned without the related north" in methods(study_of_folder(Folder(tmp_path / "out")), [])


def test_a_changed_policy_does_not_mix_into_a_folder_and_a_moved_one_goes_on(taught, policy, run, tmp_path):
    shutil.copytree(policy, tmp_path / "policy")
    run(guided(tmp_path, "policy"), tmp_path / "out")
    (tmp_path / "policy").rename(tmp_path / "moved")
    run(guided(tmp_path, "moved", runs=2), tmp_path / "out")
    before = finished(tmp_path / "out")
    run(dig(tmp_path, {"east": 3}, ["frugal"]), tmp_path / "more")
    learn([taught, tmp_path / "more"], tmp_path / "policy")
    messages = run(guided(tmp_path, "policy", runs=3), tmp_path / "out", status=2)
    assert "fingerprint" in messages and len(before) == 2 and finished(tmp_path / "out") == before


def test_a_policy_for_another_design_space_is_refused_at_plan(policy, onmar, tmp_path):
    status, _, message = onmar("plan", experiment(tmp_path, approaches=["learned"], policy=policy))
    assert status == 2 and "learned for dig" in message and "clustering" in message
    status, _, message = onmar("plan", guided(tmp_path, policy, source=SOURCE.replace('"hand"', '"foot"')))
    assert status == 2 and "no gene hand" in message and "no gene foot" in message


@pytest.mark.parametrize("pattern", ["policy.json", "*.gz"])
@pytest.mark.parametrize("damage", ["missing", "cut", "edited"])
def test_a_damaged_policy_is_named_before_anything_runs(policy, run, tmp_path, pattern, damage):
    shutil.copytree(policy, tmp_path / "policy")
    for path in (tmp_path / "policy").glob(pattern):
        content = path.read_bytes()
        path.unlink()
        if damage != "missing":
            edited = content.replace(b'"k"', b'"z"') if pattern == "policy.json" else content[:50] + content[58:]
            path.write_bytes(content[:100] if damage == "cut" else edited)
    assert str(tmp_path / "policy") in run(guided(tmp_path, "policy"), tmp_path / "out", status=2)
    assert not finished(tmp_path / "out")


def test_a_folder_without_evaluations_is_explained(onmar, run, tmp_path):
    run(dig(tmp_path, {"north": 1}, ["frugal"], {"keep_evaluations": False}), tmp_path / "out")
    status, _, message = onmar("learn", tmp_path / "out", "--out", tmp_path / "policy")
    assert status == 2 and "keep_evaluations" in message and not (tmp_path / "policy").exists()


def test_what_was_learned_on_one_dataset_alone_is_not_used_on_it(onmar, run, tmp_path):
    run(dig(tmp_path, {"north": 1}, ["learned"]), tmp_path / "first")
    assert "Nothing could be left out" in onmar("learn", tmp_path / "first", "--out", tmp_path / "policy")[1]
    assert "runs without it" in run(guided(tmp_path, "policy", {"north": 1}), tmp_path / "second")
    first, second = (load_results(tmp_path / name, "evaluations").design for name in ("first", "second"))
    pd.testing.assert_series_equal(first, second)


def test_run_once_finds_the_policy_for_a_class_by_its_genes(policy, tmp_path):
    dig(tmp_path, {"new": 9}, ["learned"])
    application, table = runpy.run_path(tmp_path / "dig.py")["Dig"], tmp_path / "new.csv"
    run = run_once(application, table, "learned", label_column="repaid", medium="tables", timesteps=6, policy=policy)
    assert [design["tool"] for design in run.schedule].count("k") >= 5


def test_evaluations_of_genes_that_the_application_no_longer_has_are_refused(run, onmar, tmp_path):
    run(dig(tmp_path, {"north": 1}, ["frugal"]), tmp_path / "out")
    edited = dig(tmp_path, {"north": 1}, ["frugal"], source=SOURCE.replace('"hand"', '"foot"'))
    assert onmar("learn", tmp_path / "out", "--out", tmp_path / "as trained")[0] == 0
    run(edited, tmp_path / "out", "--mix-versions")
    status, _, message = onmar("learn", tmp_path / "out", "--out", tmp_path / "policy")
    assert status == 2 and "no longer has: hand" in message


def test_a_policy_from_shuffled_scores_is_declined_and_costs_nothing(taught, run, tmp_path):
    rng = np.random.default_rng(0)

    def shuffled(run):
        return run._replace(evaluations=run.evaluations.assign(score=rng.permutation(run.evaluations.score)))

    materials = [replace(each, runs=[*map(shuffled, each.runs)]) for each in read_materials([taught])["dig"]]
    learn_from({"dig": materials}, tmp_path / "policy")
    variants = {"variants": {"mine": {"approach": "learned", "policy": "policy"}}}
    assert "guessing" in run(dig(tmp_path, {"new": 9}, ["mine", "learned"], variants), tmp_path / "out")
    designs = load_results(tmp_path / "out", "evaluations").groupby("approach").design.agg(list)
    assert designs["mine"] == designs["learned"]
    assert "better than guessing" in methods(study_of_folder(Folder(tmp_path / "out")), [])
