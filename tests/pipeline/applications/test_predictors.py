"""Each kind of design gives a predictor that, read from its files, says what the application says."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline.api.predict import arrays_of
from onmar.pipeline.applications import APPLICATIONS
from onmar.pipeline.applications.clustering.addition import ADDITIONS
from onmar.pipeline.applications.video.consensus import CONSENSUS
from onmar.pipeline.applications.video.keyframes import KEYFRAMES
from onmar.pipeline.engine.predictor import INPUTS

from saved_models import data_of
from support import SMALL_VIDEO, experiment, problem_of

BACKBONE = {key: SMALL_VIDEO[key] for key in ("backbones", "weights", "input_size")}


def checked(problem, application, genes, folder):
    """The predictor of a step with those genes."""
    rng = np.random.default_rng(0)
    state = application.step(application.start(), {**application.space.sample(rng), **genes}, rng)
    for name, content in application.as_predictor(state).files().items():
        (folder / name).write_bytes(content)
    module = import_module(APPLICATIONS[problem.setup.application].predictor_module)
    predictor = module.load(folder, problem.settings, problem.dataset)
    names = [INPUTS, *predictor.needs(problem.dataset.extracted)]
    found = predictor.outputs(
        {name: arrays_of(problem.dataset)[name][application.fold.rows["test"]] for name in names}, True
    )
    np.testing.assert_allclose(found.predicted, application.predict(state, "test"), rtol=1e-12)
    if found.probabilities is not None:
        np.testing.assert_allclose(found.probabilities, application.predict_proba(state, "test"), atol=1e-6)
    return predictor


def test_a_clustering_holds_examples_only_for_a_vote_and_a_backbone_only_for_its_features(tmp_path):
    problem = problem_of(experiment(tmp_path, top={"datasets": {"digits": {"limit": 200}}}, **BACKBONE))
    application = problem.application(2)
    spaces = ["whitened-pca", "gradient-histograms", *BACKBONE["backbones"], "random-projection"]
    for addition, features in zip(ADDITIONS, spaces, strict=True):
        predictor = checked(problem, application, {"addition": addition, "features": features}, tmp_path)
        assert predictor.examples_held() == (60 if addition == "neighbour-vote" else 0)
        assert predictor.needs(problem.dataset.extracted) == [
            each for each in BACKBONE["backbones"] if each == features
        ]


def test_a_video_model_picks_its_keyframes_without_its_clips(tmp_path):
    top = {"datasets": {"synthetic-clips": {"limit": 40}}}
    problem = problem_of(experiment(tmp_path, "video", top=top, **SMALL_VIDEO))
    application = problem.application(2)
    for keyframes, consensus in zip(KEYFRAMES, CONSENSUS, strict=True):
        assert (
            checked(problem, application, {"keyframes": keyframes, "consensus": consensus}, tmp_path).examples_held()
            == 0
        )


@pytest.mark.parametrize(
    ("kind", "template", "fewest", "most"),
    [
        ("loans", "Bagging(members=2){Tree}", 0, 0),
        ("loans", "CascadeGen(members=2){NaiveBayes, KNN}", 90, 90),
        ("loans", "SVM", 5, 80),
        ("houses", "LocalPolynomial", 60, 60),
        ("far-off houses", "GradientBoostingRegressor(rounds=4)", 0, 0),
    ],
)
def test_a_template_counts_the_rows_that_it_holds(tmp_path, kind, template, fewest, most):
    data = data_of(kind.split()[-1], tmp_path)
    if "far-off" in kind:
        table = pd.read_csv(data["path"])
        table.assign(price=table.price + 1e11).to_csv(data["path"], index=False)
    problem = problem_of(
        experiment(tmp_path, "templates", datasets=["own"], timesteps=1, top={"datasets": {"own": data}})
    )
    assert fewest <= checked(problem, problem.application(2), {"template": template}, tmp_path).examples_held() <= most
