import json
from collections import Counter

import pytest

from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.manifest import Manifest, read_manifest, write_manifest

from support import experiment, write_toml

EAGER = {"approach": "onmar-xgb", "theta_p": [0.7, 0.9]}


def file_with(folder, variants, approaches=None, top=None, **settings):
    top = {"variants": variants} | (top or {})
    return experiment(folder, approaches=approaches or list(variants), top=top, **settings)


def settings_of(loaded, approach, application="clustering"):
    return loaded.setup_of(Cell(application, "digits", approach, 0)).settings


def test_lists_give_their_product_named_in_the_order_of_the_keys(tmp_path):
    variants = {"Wide": {"population": [10, 20], "approach": "OnMAR-XGB", "theta_p": [0.7, 0.9], "generations": 7}}
    loaded = load_experiment(str(file_with(tmp_path, variants, ["static", "wide"])))
    assert loaded.approaches == ("static", "wide-10-0.7", "wide-10-0.9", "wide-20-0.7", "wide-20-0.9")
    variant, settings = loaded.variants["wide-20-0.7"], settings_of(loaded, "wide-20-0.7")
    assert (variant.approach, variant.table, variant.swept) == ("onmar-xgb", "wide", {"population": 20, "theta_p": 0.7})
    assert (settings.population, settings.theta_p, settings.generations, settings.timesteps) == (20, 0.7, 7, 6)
    assert (loaded.reference, settings_of(loaded, "static").population) == ("static", 4)


def test_one_variant_of_a_sweep_can_be_listed_and_be_the_reference(tmp_path):
    file = file_with(tmp_path, {"eager": EAGER}, ["baseline", "eager-0.9"], {"reference": "Eager-0.9"})
    loaded = load_experiment(str(file))
    assert (list(loaded.variants), loaded.reference) == (["eager-0.9"], "eager-0.9")
    assert load_experiment(str(file_with(tmp_path, {"eager": EAGER}, ["eager", "baseline"]))).reference == "baseline"


def test_a_variant_beats_the_dataset_and_replaces_the_other_kind_of_threshold(tmp_path):
    variants = {"eager": EAGER, "near": {"approach": "onmar-xgb", "theta_p_relative": 0.99}}
    variants["short"] = {"approach": "onmar-xgb", "timesteps": 2}
    top = {"datasets": {"digits": {"theta_p": 0.5}}}
    loaded = load_experiment(str(file_with(tmp_path, variants, top=top, theta_p_relative=0.8)))
    eager, near, short = (settings_of(loaded, name) for name in ("eager-0.7", "near", "short"))
    assert (eager.theta_p, eager.theta_p_relative, near.theta_p_relative) == (0.7, None, 0.99)
    assert (short.theta_p, short.theta_p_relative, short.warm_up) == (0.5, None, 1)


def test_a_key_whose_value_is_a_list_sweeps_only_as_a_list_of_lists(tmp_path):
    variants = {
        "both": {"approach": "baseline", "backbones": ["resnet18", "googlenet"], "weights": {"googlenet": "g.pth"}},
        "net": {"approach": "baseline", "backbones": [[], ["resnet18"], ["resnet18", "googlenet"]]},
    }
    loaded = load_experiment(str(file_with(tmp_path, variants, weights={"resnet18": "random"})))
    assert loaded.approaches == ("both", "net-none", "net-resnet18", "net-resnet18-googlenet")
    assert settings_of(loaded, "both").weights == {"resnet18": "random", "googlenet": str(tmp_path / "g.pth")}


def test_a_plugins_options_are_overridden_and_swept_one_by_one(tmp_path):
    variants = {"own": {"approach": "baseline", "options": {"rate": [0.1, 1e-5], "layers": [8, 4]}}}
    file = file_with(
        tmp_path,
        variants,
        top={"plugins": {"applications": {"mine": "mine.py:Mine"}}},
        application="mine",
        options={"layers": [16], "decay": 0.5},
    )
    loaded = load_experiment(str(file))
    assert [variant.swept for variant in loaded.variants.values()] == [{"options.rate": 0.1}, {"options.rate": 1e-5}]
    assert settings_of(loaded, "own-1e-05", "mine").options == {"layers": [8, 4], "decay": 0.5, "rate": 1e-5}


def test_a_key_applies_to_the_applications_that_have_it(tmp_path):
    file = write_toml(
        tmp_path / "experiment.toml",
        approaches=["narrow"],
        variants={"narrow": {"approach": "baseline", "dimensions": 4, "device": "cuda"}},
        applications={name: {"datasets": ["digits"]} for name in ("clustering", "cnn")},
    )
    loaded = load_experiment(str(file))
    assert (settings_of(loaded, "narrow").dimensions, settings_of(loaded, "narrow", "cnn").device) == (4, "cuda")


def test_the_most_specific_number_of_runs_wins_and_enters_no_record(tmp_path):
    variants = {"rare": {"approach": "baseline", "runs": 1}}
    applications = {"clustering": {"datasets": ["digits", "mnist"], "runs": 3}, "cnn": {"datasets": ["digits"]}}
    file = write_toml(
        tmp_path / "experiment.toml",
        runs=2,
        approaches=["baseline", "rare"],
        variants=variants,
        datasets={"mnist": {"runs": 5}},
        applications=applications,
    )
    loaded = load_experiment(str(file))
    runs = Counter((cell.pair, cell.approach) for cell in loaded.cells())
    assert [runs[pair, "baseline"] for pair in loaded.setups] == [3, 5, 2]
    assert [runs[pair, "rare"] for pair in loaded.setups] == [1, 1, 1]
    assert not any("runs" in json.dumps(setup.as_record()) for setup in loaded.all_setups().values())

    write_manifest(Folder(tmp_path), Manifest(loaded, loaded.all_setups(), {}))
    stored = read_manifest(Folder(tmp_path)).experiment
    assert (stored.cells(), stored.variants, stored.reference) == (loaded.cells(), loaded.variants, loaded.reference)


def test_plan_shows_the_variants_and_warns_of_likely_slips(onmar, tmp_path):
    variants = {"eager": EAGER, "spare": {"approach": "static"}, "same": {"approach": "baseline", "theta_p": 0.5}}
    file = file_with(tmp_path, variants, ["eager", "same"])
    status, output, messages = onmar("plan", file)
    assert status == 0 and "theta_p = 0.7" in output and "3 cells" in output
    assert "variants.spare will not run" in messages and "variants.same: theta_p has no effect" in messages
    plan = json.loads(onmar("plan", file, "--json")[1])
    assert plan["approaches"] == ["eager-0.7", "eager-0.9", "same"]
    assert plan["pairs"][0]["variants"]["eager-0.9"] == {"theta_p": 0.9}


def varying(**keys):
    return {"v": {"approach": "onmar-xgb"} | keys}


@pytest.mark.parametrize(
    ("variants", "top", "cause"),
    [
        (varying(populaton=5), {}, "did you mean 'population'"),
        (varying(batch_size=8), {}, "no application in this file has the key 'batch_size'"),
        (varying(seed=1), {}, "no application in this file has the key 'seed'"),
        (varying(datasets=["mnist"]), {}, "cannot change datasets"),
        (varying(metric="balanced_accuracy"), {}, "cannot change metric"),
        (varying(theta_p=[0.7, 0.70]), {}, "names the variant 'v-0.7' twice"),
        (varying(theta_p=[1, 1.0]), {}, "the settings of 'v-1.0' twice"),
        (varying(theta_p=[0.7]) | {"v-0.7": {"approach": "static"}}, {}, "'v-0.7', which is taken"),
        ({"baseline": {"approach": "static"}}, {}, "the name 'baseline' is taken"),
        ({"extraction": {"approach": "static"}}, {}, "the name 'extraction' is taken"),
        (varying() | {"V": {"approach": "static"}}, {}, "listed twice"),
        ({"a/b": {"approach": "static"}}, {}, "a name starts with"),
        (varying(theta_p=[]), {}, "theta_p: an empty list"),
        (varying(theta_p=[0.7, "high"]), {}, "variants.v (for clustering): theta_p: should be a valid number"),
        (varying(theta_p=0.7, theta_p_relative=0.9), {}, "not both"),
        (varying(theta_t=[3, 7]), {}, "theta_t = 7 lies beyond"),
        (varying(runs=0), {}, "runs: should be greater"),
        (varying(runs=[2, 3]), {}, "never reads"),
        (varying(weights=5), {}, "weights: should be a table"),
        ({"v": {"population": 5}}, {}, "it needs the approach"),
        (varying(approach=["baseline", "static"]), {}, "should be one name"),
        (varying(approach="onmar-xgboost"), {}, "did you mean 'onmar-xgb'"),
        (varying(approach="eager-0.7") | {"eager": EAGER}, {}, "'eager-0.7' is itself a variant"),
        (varying(approach="baseline", theta_p=[0.7, 0.9]), {}, "theta_p: baseline never reads"),
        (varying(approach="offmar-rf", search_share=[0.1, 0.2]), {}, "search_share: offmar-rf never reads"),
        (varying(), {"reference": "baseline"}, "reference: `approaches` does not list 'baseline'"),
        (varying(), {"reference": "nobody"}, "reference: unknown approach 'nobody'"),
        ({"eager": EAGER}, {"reference": "eager"}, "such as eager-0.7"),
        ({"eager": EAGER}, {"approaches": ["eager", "eager-0.7"]}, "'eager-0.7' is listed twice"),
        ({"eager": EAGER}, {"approaches": ["eager-0.8"]}, "unknown approach 'eager-0.8'"),
        (varying(population=list(range(2, 33))), {}, "31 approaches, and the limit is 30"),
        (
            varying(**{key: list(range(2, 2002)) for key in ["population", "generations", "timesteps"]}),
            {},
            "8,000,000,000",
        ),
        (varying(population=list(range(2, 23)), runs=10_000), {}, "210,000 cells"),
    ],
)
def test_a_bad_variant_is_refused_by_name(onmar, tmp_path, variants, top, cause):
    status, _, message = onmar("plan", file_with(tmp_path, variants, ["v"] if "V" in variants else None, top))
    assert status == 2 and cause in message, message
