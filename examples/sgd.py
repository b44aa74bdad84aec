"""scikit-learn's SGDClassifier as an application. One timestep is one call of `partial_fit`."""

import numpy as np
from sklearn.linear_model import SGDClassifier

from onmar.pipeline import Application, Chromosome, Diverged, Interval


class Sgd(Application):
    space = Chromosome(
        {
            "loss": ["hinge", "log_loss", "modified_huber"],
            "penalty": ["l2", "l1"],
            "log_rate": Interval(-4, 0),
            "log_alpha": Interval(-6, -1),
        }
    )
    feature_names = ("weight_norm", "zero_weights")

    def __init__(self, settings, fold, rng):
        super().__init__(settings, fold, rng)
        self.inputs = {part: fold.table(part).to_numpy() / 255 for part in ("train", "validation", "test")}

    def start(self):
        rows = 1 if self.fold.classes == 2 else self.fold.classes  # For two classes, scikit-learn keeps one row.
        return {"weights": np.zeros((rows, self.inputs["train"].shape[1])), "bias": np.zeros(rows)}

    def model(self, state, **parameters):
        model = SGDClassifier(learning_rate="constant", **parameters)
        model.coef_ = state["weights"].copy()  # Training changes these arrays, and the old state must stay as it is.
        model.intercept_ = state["bias"].copy()
        model.classes_ = np.arange(self.fold.classes)
        return model

    def step(self, state, design, rng):
        rates = {"eta0": 10 ** design["log_rate"], "alpha": 10 ** design["log_alpha"]}
        seed = int(rng.integers(2**31))  # All randomness must come from `rng`, so that a run can be repeated.
        model = self.model(state, loss=design["loss"], penalty=design["penalty"], random_state=seed, **rates)
        model.partial_fit(self.inputs["train"], self.fold.labels("train"))
        if np.abs(model.coef_).max() > 1e6:
            raise Diverged
        return {"weights": model.coef_, "bias": model.intercept_}

    def predict(self, state, part):
        return self.model(state).predict(self.inputs[part])

    def meta_features(self, state, held_out, rng):
        return {"weight_norm": np.linalg.norm(state["weights"]), "zero_weights": np.mean(state["weights"] == 0)}

    def save(self, state):
        return state

    def load(self, arrays):
        return dict(arrays)
