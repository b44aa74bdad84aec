import copy
import io
import json
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import torch
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn
from xgboost import XGBClassifier

from onmar.pipeline.engine.flattening import flatten, restore

from support import ROOT, experiment

X, Y = load_iris(return_X_y=True)


@dataclass(frozen=True)
class Held:
    parts: object


class Pair(NamedTuple):
    first: object
    second: object


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **flatten(state, __name__))
    with np.load(io.BytesIO(file.getvalue())) as archive:
        return restore(dict(archive), __name__)


def test_plain_values_keep_their_types():
    state = Held(Pair({1: (2.5, None), (1, "a"): {b"x"}}, [np.float32(3), range, float("inf")]))
    loaded = through_a_file(state)
    assert loaded == state and type(loaded.parts) is Pair and type(loaded.parts.second[0]) is np.float32


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), SGDClassifier(loss="log_loss", random_state=0)),
        MLPClassifier(max_iter=5, random_state=0),
        RandomForestClassifier(3, random_state=0),
        HistGradientBoostingClassifier(max_iter=3),
        KNeighborsClassifier(),
        SVC(),
        XGBClassifier(n_estimators=2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_estimator_predicts_and_goes_on_learning_as_the_original(estimator):
    with warnings.catch_warnings(action="ignore"):
        loaded = through_a_file(estimator.fit(X, Y))
    if hasattr(estimator, "partial_fit"):
        estimator.partial_fit(X, Y), loaded.partial_fit(X, Y)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(estimator, method)(X))


def test_a_network_its_optimiser_and_its_schedule_go_on_as_the_originals():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(2), nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    ).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters())
    state = {"model": model, "optimiser": optimiser, "schedule": torch.optim.lr_scheduler.StepLR(optimiser, 1)}
    images = torch.rand(5, 3, 4, 4)

    def trained(state):
        torch.manual_seed(1)
        for _ in range(2):
            state["model"](images).square().sum().backward()
            state["optimiser"].step(), state["optimiser"].zero_grad(), state["schedule"].step()
        return state

    loaded = through_a_file(trained(state))
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (trained(each)["model"].state_dict() for each in (loaded, copy.deepcopy(state)))
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)
    assert through_a_file(torch.ones(2, dtype=torch.bfloat16)).dtype == torch.bfloat16


def test_what_cannot_be_saved_is_named_and_no_other_function_is_called():
    with pytest.raises(TypeError, match=r"<lambda>.*save and a load"):
        flatten({"act": lambda x: x}, __name__)
    description = {"format": 1, "state": ["object", 0, ["builtins", "print"], ["called"], None, [], []]}
    with pytest.raises(ValueError, match=r"may not call builtins\.print"):
        restore({"description": np.frombuffer(json.dumps(description).encode(), np.uint8)}, __name__)


@pytest.mark.lengthy
def test_the_torch_example_passes_the_checks_and_its_kept_model_is_read_back(tmp_path, onmar, run):
    top = {"plugins": {"applications": {"stream": f"{ROOT}/examples/torch_net.py:Net"}}, "keep_models": True}
    file = experiment(tmp_path, "stream", approaches=["frugal"], top=top, timesteps=3, budget=6)
    status, output, _ = onmar("check", file)
    assert status == 0, output
    run(file, tmp_path / "out")
    status, _, messages = onmar("export", tmp_path / "out", "stream/digits/frugal/0", "--out", tmp_path / "model")
    assert (status, messages) == (0, "")
