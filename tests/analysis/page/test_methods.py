import json
from dataclasses import fields
from importlib import import_module

import pandas as pd
import pytest

from onmar.analysis.loading.study import Study, tidy
from onmar.analysis.page.methods import methods
from onmar.pipeline.applications import APPLICATIONS
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.config.settings import DatasetSettings, Method, PluginSettings
from onmar.pipeline.engine.application import Application
from onmar.pipeline.experiment.file import _File, experiment_of
from onmar.pipeline.experiment.grid import Setup
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.manifest import Manifest, read_manifest, write_manifest

from support import experiment, run_in_process

DATASETS = {"video": "synthetic-clips", "stream": "sklearn-breast-cancer"}
PLUGINS = {"applications": {"mine": "mine.py:Mine"}}
# A value other than the default, for each key that is no number or flag and has a default.
OTHER_VALUES = {
    "theta_p_relative": 0.9125,
    "theta_t": 3,
    "budget": 777,
    "select_on": "test",
    "landscape_engine": "pflacco",
    "optuna_pruner": "hyperband",
    "policy": "my-policy",
    "device": "cuda",
    "trials": "raced",
    "backbones": ["resnet18"],
    "weights": {"resnet18": "random"},
    "inception_size": 99,
    "training": "modern",
    "precision": "bfloat16",
    "pretrained": "resnet18",
    "models": "modern",
    "preparation": "full",
    "medium": "tables",
    "options": {"rate": 0.12345},
}
# What else a file must say before a key is read.
NEEDS = {
    ("cnn", "precision"): {"training": "modern"},
    ("cnn", "weights"): {"pretrained": "resnet18"},
    ("cnn", "input_size"): {"pretrained": "resnet18"},
    **{
        (name, key): {"backbones": ["resnet18"]}
        for name in ("clustering", "video")
        for key in ("weights", "input_size")
    },
    ("clustering", "inception_size"): {"backbones": ["inception_v3"]},
    ("mine", "medium"): {"datasets": ["own"]},
}
# The file refuses these in a variant, or they have a test of their own.
ELSEWHERE = {"datasets", "metric", "runs", ("cnn", "backbones"), ("cnn", "inception_size"), ("stream", "select_on")}
ELSEWHERE |= {"approach_options"}


@pytest.fixture
def methods_of(tmp_path):
    """For a file with these keys, as its manifest gives it back, if all cells or the `finished` ones had run."""

    def paragraph(finished=lambda cell: True, **keys):
        planned = experiment_of({"runs": 2} | keys, "test", tmp_path)
        write_manifest(Folder(tmp_path), Manifest(planned, planned.all_setups(), {}))
        results = pd.DataFrame(filter(finished, planned.cells())).assign(test_score=0.5, metric="accuracy")
        return methods(Study("test", tidy(results), manifest=read_manifest(Folder(tmp_path))), [])

    return paragraph


def one(application="clustering", **settings):
    return {application: {"datasets": [DATASETS.get(application, "digits")]} | settings}


def other_value(key, field):
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    assert isinstance(field.default, int | float), f"give OTHER_VALUES a value for {key}"
    if isinstance(field.default, bool):
        return not field.default
    return field.default + (1 if isinstance(field.default, int) else 0.0125)


def has_a_landscape(application):
    registered = APPLICATIONS.get(application)
    built = registered and getattr(import_module(registered.module), registered.name)
    return not isinstance(built, type) or built.landscape is not Application.landscape


@pytest.mark.parametrize("application", [*APPLICATIONS, "mine"])
def test_each_key_that_a_variant_sets_is_in_methods(application, methods_of):
    settings = APPLICATIONS[application].settings if application in APPLICATIONS else PluginSettings
    for key, field in settings.model_fields.items():
        if {key, (application, key)} & ELSEWHERE:
            continue
        value = other_value(key, field)
        base = next((name for name, approach in APPROACHES.items() if key in approach.reads), "baseline")
        text = methods_of(
            approaches=[base, "changed"],
            variants={"changed": {"approach": base, key: value}},
            applications=one(application, **NEEDS.get((application, key), {})),
            datasets={"own": {"path": "own.csv"}},
            plugins=PLUGINS,
        )
        sentence = text.partition(f"The variant changed is {base} with ")[2].partition(". ")[0]
        if key.startswith("landscape_") and not has_a_landscape(application):
            assert sentence == f"a change of {key} that had no effect"
        elif isinstance(value, dict):
            assert all(f"{key}.{inner} = {json.dumps(entry)}" in sentence for inner, entry in value.items())
        else:
            assert f"{key} = {json.dumps(value)}" in sentence


@pytest.mark.parametrize("level", ["top", "application", "dataset"])
def test_each_key_of_the_method_is_in_methods_from_any_level(level, methods_of):
    for key, field in Method.model_fields.items():
        value = "balanced_accuracy" if key == "metric" else other_value(key, field)
        given = {"top": {}, "application": {}, "dataset": {}, level: {key: value}}
        base = next((name for name, approach in APPROACHES.items() if key in approach.reads), "baseline")
        usual = methods_of(approaches=[base], applications=one())
        text = methods_of(
            approaches=[base],
            applications=one(**given["application"]),
            datasets={"digits": given["dataset"]},
            **given["top"],
        )
        shown = json.dumps(value).strip('"').replace("_", " ") if key == "metric" else str(value).strip('"')
        assert text.lower().count(shown.lower()) > usual.lower().count(shown.lower()), key


def test_each_key_of_a_dataset_is_in_methods_without_the_folders(methods_of, tmp_path):
    words = dict.fromkeys(["labels", "image_column", "label_column", "group_column"], "name")
    numbers = {"image_size": 20, "class_depth": 2, "skip_bad": True, "group_pattern": "/(a)/b", "encoding": "cp1252"}
    images = {"path": "photos", **words, **numbers}
    table = {"path": "t.csv", "ignore_columns": ["id"], "text_columns": ["zip"], "task": "regression"}
    large = {"path": "large", "largest_size": 99}
    datasets = {"images": images, "table": table | {"limit": 1234, "split": [0.7, 0.125, 0.175]}, "large": large}
    keys = {key for dataset in datasets.values() for key in dataset}
    assert keys == DatasetSettings.model_fields.keys() - Method.model_fields.keys()
    text = methods_of(approaches=["frugal"], datasets=datasets, applications=one("templates", datasets=list(datasets)))
    for key, value in [*images.items(), *table.items(), *large.items()]:
        assert f"{key} = {json.dumps(value)}" in text
    assert "at most 1,234 examples" in text and "70% for training, 12.5% for validation and 17.5%" in text
    assert str(tmp_path) not in text


def test_no_key_that_changes_a_score_bypasses_the_settings():
    """Methods finds every key of the settings by itself. Any other new key needs a sentence, or a place here."""
    described = {"seed", "approaches", "variants", "plugins", "datasets", "applications", "stop_when_decided", "margin"}
    without_effect = {"reference", "checkpoint_minutes", "share_work", "keep_models", "keep_evaluations", "core_hours"}
    assert _File.model_fields.keys() - Method.model_fields.keys() <= described | without_effect
    of_a_setup = {"seed", "application", "dataset", "settings", "data", "plugin", "metric_plugin", "variant_of"}
    assert {field.name for field in fields(Setup)} == of_a_setup


WORDS = {"genetic", "generation", "budget", "threshold", "warm-up", "landscape", "search_share", "trial_batches"}
SEARCH = {"genetic", "generation", "trial_batches"}


@pytest.mark.parametrize(
    ("approach", "named"),
    [
        ("frugal", {"budget"}),
        ("baseline", SEARCH),
        ("guarded", SEARCH | {"search_share"}),
        ("half-search", SEARCH | {"warm-up"}),
        ("last-score", SEARCH | {"warm-up", "threshold"}),
        ("offmar-rf", SEARCH | {"threshold", "landscape"}),
        ("onmar-rf", SEARCH | {"warm-up", "threshold", "landscape"}),
    ],
)
def test_methods_names_only_what_the_finished_cells_read(approach, named, methods_of):
    alone = methods_of(approaches=[approach], applications=one("cnn"))
    assert {word for word in WORDS if word in alone} == named
    assert not any(word in alone for word in ("input_size", "precision", "torchvision", "largest_size"))
    every = list(dict.fromkeys([approach, "onmar-xgb", "pbt", "periodic"]))
    assert alone == methods_of(lambda cell: cell.approach == approach, approaches=every, applications=one("cnn"))


def test_a_value_that_every_variant_overrides_is_not_named(methods_of):
    variants = {"short": {"approach": "frugal", "timesteps": [2, 3], "select_on": "test"}}
    text = methods_of(approaches=["short"], variants=variants, applications=one(timesteps=57))
    assert "57" not in text and "validation part" not in text
    assert 'short-3 is frugal with timesteps = 3, budget = 18 and select_on = "test".' in text


def test_a_variant_that_goes_back_to_a_default_says_so(methods_of):
    variants = {"old": {"approach": "baseline", "models": "paper"}}
    applications = one("templates", models="modern") | one()
    text = methods_of(approaches=["baseline", "old"], variants=variants, applications=applications)
    assert 'models = "modern"' in text
    assert 'with the same settings on clustering/digits, and with models = "paper" on templates/digits.' in text


def test_a_stream_is_not_said_to_be_split(methods_of):
    text = methods_of(approaches=["baseline", "frugal"], applications=one("stream"))
    assert "predicted before it was learned" in text
    assert not any(word in text for word in ("split", "validation", "last state"))


def test_methods_says_which_state_each_approach_reports(methods_of):
    text = methods_of(approaches=["baseline", "onmar-knn", "frugal", "pbt"], applications=one())
    assert "The score of baseline and onmar-knn is that of a run's last state." in text
    assert "The score of frugal and pbt is that of the state that was best on the validation part." in text


def test_plugins_are_named_and_nothing_is_assumed_of_their_code(methods_of):
    metrics = {"cost": {"source": "cost.py", "better": "lower", "needs": "classes"}}
    rules = {"rule": {"source": "rule.py:choose", "meta_features": False}, "unlisted": "unlisted.py"}
    plugins = PLUGINS | {"approaches": rules, "metrics": metrics}
    text = methods_of(approaches=["rule"], plugins=plugins, applications=one("mine", metric="cost", options={"a": []}))
    for words in ("mine (mine.py:Mine)", "choose, meta_features = false)", 'better = "lower"', "options.a = []"):
        assert words in text
    assert not any(word in text for word in ("genetic", "a budget of", "landscape", "unlisted", "last state"))


def test_the_numbers_of_runs_are_those_that_finished(methods_of):
    keys = {"approaches": ["baseline", "more"], "applications": one(datasets=["digits", "mnist"])}
    more = {"more": {"approach": "frugal", "runs": 5}}
    assert "with 2 runs of baseline, and 5 runs of more on each dataset." in methods_of(variants=more, **keys)
    same = keys | {"variants": {"more": {"approach": "frugal"}}}
    by_dataset = methods_of(datasets={"mnist": {"runs": 1}}, **same)
    assert "with 2 runs on clustering/digits, and 1 run on clustering/mnist." in by_dataset
    assert "with 0 to 2 runs" in methods_of(lambda cell: cell[1:3] != ("mnist", "more"), **same)


def test_a_variant_of_a_key_that_records_leave_out_gets_its_report(onmar, tmp_path, monkeypatch):
    monkeypatch.setattr("onmar.analysis.page.pictures._files_of", lambda each, _: {f"figures/{each.name}.png": b""})
    top = {"variants": {"newer": {"approach": "random-search", "models": "modern"}}}
    settings = {"datasets": ["sklearn-diabetes"], "timesteps": 1, "budget": 1, "depth": 0}
    run_in_process(experiment(tmp_path, "templates", approaches=["newer"], top=top, **settings), tmp_path / "out")
    assert onmar("report", tmp_path / "out")[0] == 0
    text = (tmp_path / "out/report/methods.md").read_text()
    assert 'newer is random-search with models = "modern".' in text and "paper" not in text


def test_a_plugins_options_are_in_methods(methods_of):
    text = methods_of(
        approaches=["bold"],
        plugins={"approaches": {"mine": {"source": "mine.py:rule", "options": {"rate": 1}, "keeps_to_budget": True}}},
        variants={"bold": {"approach": "mine", "approach_options": {"rate": 9}}},
        applications=one(),
    )
    assert "bold is mine with approach_options.rate = 9" in text and "options.rate = 1" in text
    assert "The score of bold is that of the state that was best" in text
