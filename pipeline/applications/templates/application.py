"""The templates application: each timestep fits its template anew, to more of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...common.errors import Diverged
from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Application, Score
from ...engine.randomness import seed_from
from ...engine.space import Design
from ...features import classification
from ...tabular.encoding import Encoding
from ...templates.building import Classifier, fitting
from ...templates.cost_model import Size
from ...templates.ensembles import probabilities_of
from ...templates.fitness import stratified_order
from .settings import TemplatesSettings
from .space import TemplateSpace

# The first timestep learns from this share of the training rows, and from at least this many rows for each class.
_FIRST_SHARE = 1 / 16
_FIRST_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class State:
    """The first three decide the model, so a checkpoint need not hold it."""

    stages: int = 0  # Done so far.
    template: str = ""
    seed: int = 0
    predictions: dict[Part, np.ndarray] = field(default_factory=dict)  # Kept once made.
    model: list[Any] = field(default_factory=list)  # Likewise.


class Templates(Application[State]):
    feature_names = ("rows", "log_rows", *(f"held_out_{name}" for name in classification.OF_PREDICTIONS))

    def __init__(self, settings: TemplatesSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        order = stratified_order(fold.labels("train"), rng)
        table = fold.table("train")
        self._encoding = Encoding.of(table)
        self._held_out = settings.select_on
        self._train = self._encoding(table)[order]
        self._labels = fold.labels("train")[order]
        self._inputs: dict[Part, np.ndarray] = {}
        rows, columns = self._train.shape
        first = min(rows, max(_FIRST_SHARE * rows, _FIRST_ROWS_PER_CLASS * fold.classes))
        self._sizes = np.geomspace(rows, first, settings.timesteps)[::-1].round().astype(int)
        self.space = TemplateSpace(Size(rows, columns, fold.classes), settings.depth, settings.fit_seconds)

    def start(self) -> State:
        return State()

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        after = State(state.stages + 1, design["template"], seed_from(rng))
        try:
            if np.isfinite(self._predictions(after, self._held_out)).all():
                return after
        except np.linalg.LinAlgError:
            pass
        raise Diverged

    def predict(self, state: State, part: Part) -> np.ndarray:
        return self._probabilities(state, part).argmax(axis=1)

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        return self._predictions(state, part)

    def score(self, state: State, part: Part) -> Score:
        return Score.of(self.fold.labels(part), self._predictions(state, part).argmax(axis=1))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        rows = self._rows(state.stages + 1)  # That the coming step will learn from.
        found = {"rows": rows, "log_rows": np.log(rows)}
        if state.stages:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = classification.of_predictions(
                    self.fold.targets(held_out), self._predictions(state, held_out), False
                )
            found |= {f"held_out_{name}": value for name, value in scores.items()}
        return found

    def save(self, state: State) -> dict[str, np.ndarray]:
        return {
            "numbers": np.array([state.stages, state.seed]),
            "template": np.array(state.template),
            "held_out": self._predictions(state, self._held_out),
        }

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        stages, seed = arrays["numbers"].tolist()
        return State(stages, arrays["template"].item(), seed, {self._held_out: arrays["held_out"]})

    def _rows(self, stage: int) -> int:
        return int(self._sizes[min(stage, len(self._sizes)) - 1])

    def _predictions(self, state: State, part: Part) -> np.ndarray:
        if part not in state.predictions:
            state.predictions[part] = self._probabilities(state, part)
        return state.predictions[part]

    def _probabilities(self, state: State, part: Part) -> np.ndarray:
        if not state.stages:
            return np.full((len(self.fold.rows[part]), self.fold.classes), 1 / self.fold.classes)
        if part not in self._inputs:
            self._inputs[part] = self._encoding(self.fold.table(part))
        with fitting():
            if not state.model:
                rows = self._rows(state.stages)
                state.model.append(Classifier(state.template, state.seed).fit(self._train[:rows], self._labels[:rows]))
            return probabilities_of(state.model[0], self._inputs[part], self.fold.classes)
