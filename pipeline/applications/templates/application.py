"""The templates application: each timestep fits its template anew, to more of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...common.errors import Diverged
from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Application, Score
from ...engine.randomness import seed_from
from ...engine.space import Design
from ...features import classification
from ...templates.building import Classifier
from ...templates.cost_model import Size
from ...templates.deadline import fitting
from ...templates.ensembles import probabilities_of
from ...templates.fitness import stratified_order
from ...templates.grammar import Role
from .predictor import TemplatePredictor, rows_held
from .rows import FullyPreparedRows, Rows
from .settings import TemplatesSettings
from .space import TemplateSpace

# The first timestep learns from this share of the training rows, and from at least this many rows for each class.
_FIRST_SHARE = 1 / 16
_FIRST_ROWS_PER_CLASS = 5
_FIRST_ROWS_FOR_REGRESSION = 20
_OF_ERRORS = ("rmse", "mae", "bias", "largest_error")  # In standard deviations of the training targets.


@dataclass(frozen=True)
class State:
    """The first four decide the model, so a checkpoint need not hold it."""

    stages: int = 0  # Done so far.
    template: str = ""
    seed: int = 0
    guarded: bool = True  # See `Rows`.
    predictions: dict[Part, np.ndarray] = field(default_factory=dict)  # Kept once made.
    model: list[Any] = field(default_factory=list)  # Likewise.


class Templates(Application[State]):
    def __init__(self, settings: TemplatesSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        labels = fold.labels("train")
        self._order = rng.permutation(len(labels)) if fold.is_regression else stratified_order(labels, rng)
        is_full = settings.preparation == "full"
        self._guarded = FullyPreparedRows(fold, self._order) if is_full else Rows(fold, self._order, guarded=True)
        self._held_out = settings.select_on
        self._labels = self._guarded.labels
        rows, columns = self._guarded.stage(len(labels)).train.shape
        fewest = _FIRST_ROWS_FOR_REGRESSION if fold.is_regression else _FIRST_ROWS_PER_CLASS * fold.classes
        first = min(rows, max(_FIRST_SHARE * rows, fewest))
        self._sizes = np.geomspace(rows, first, settings.timesteps)[::-1].round().astype(int)
        role: Role = "regressor" if fold.is_regression else "classifier"
        self.space = TemplateSpace(
            Size(rows, columns, fold.classes or 1),
            settings.depth,
            settings.fit_seconds,
            role,
            is_modern=settings.models == "modern",
        )
        described = _OF_ERRORS if fold.is_regression else classification.OF_PREDICTIONS
        self.feature_names = ("rows", "log_rows", *(f"held_out_{name}" for name in described))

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
        outputs = self._predictions(state, part)
        return outputs if self.fold.is_regression else outputs.argmax(axis=1)

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        return self._predictions(state, part)

    def as_predictor(self, state: State) -> TemplatePredictor | None:
        if not state.stages:
            return None
        rows = self._rows_for(state)
        model, scale = self._model(state), None
        if self.fold.is_regression:
            model, scale = model.regressor_, rows.extreme_scale() or model.transformer_
        stage = rows.stage(self._rows(state.stages))
        held = rows_held(model, stage.train)
        return TemplatePredictor(self.fold.dataset, stage.fences, stage.encoding, model, scale, held)

    def score(self, state: State, part: Part) -> Score:
        return Score.of(self.fold.labels(part), self._predictions(state, part).argmax(axis=1))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        rows = self._rows(state.stages + 1)  # That the coming step will learn from.
        found = {"rows": rows, "log_rows": np.log(rows)}
        if state.stages:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = self._described(self._predictions(state, held_out), held_out)
            found |= {f"held_out_{name}": value for name, value in scores.items()}
        return found

    def _described(self, outputs: np.ndarray, part: Part) -> Mapping[str, float]:
        if not self.fold.is_regression:
            return classification.of_predictions(self.fold.targets(part), outputs, False)
        errors = (outputs - self.fold.labels(part)) / self._labels.std()
        values = np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), errors.mean(), np.abs(errors).max()
        return dict(zip(_OF_ERRORS, values, strict=True))

    def save(self, state: State) -> dict[str, np.ndarray]:
        numbers = np.array([state.stages, state.seed])
        return {"numbers": numbers, "template": np.array(state.template), "guarded": np.array(state.guarded)}

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        stages, seed = arrays["numbers"].tolist()
        return State(stages, arrays["template"].item(), seed, bool(arrays.get("guarded", False)))

    @cached_property
    def _unguarded(self) -> Rows:
        return Rows(self.fold, self._order, guarded=False)

    def _rows(self, stage: int) -> int:
        return int(self._sizes[min(stage, len(self._sizes)) - 1])

    def _predictions(self, state: State, part: Part) -> np.ndarray:
        if part not in state.predictions:
            state.predictions[part] = self._outputs(state, part)
        return state.predictions[part]

    def _outputs(self, state: State, part: Part) -> np.ndarray:
        """Probabilities or, in regression, numbers."""
        examples = len(self.fold.rows[part])
        if not state.stages and self.fold.is_regression:
            return np.full(examples, self._labels.mean())
        if not state.stages:
            return np.full((examples, self.fold.classes), 1 / self.fold.classes)
        model = self._model(state)
        inputs = self._rows_for(state).stage(self._rows(state.stages)).inputs(self.fold, part)
        with fitting():
            if self.fold.is_regression:
                return model.predict(inputs)
            return probabilities_of(model, inputs, self.fold.classes)

    def _rows_for(self, state: State) -> Rows:
        return self._guarded if state.guarded else self._unguarded

    def _model(self, state: State) -> Any:
        if not state.model:
            rows, count = self._rows_for(state), self._rows(state.stages)
            make = rows.regressor if self.fold.is_regression else Classifier
            inputs = rows.stage(count).train
            with fitting():
                state.model.append(make(state.template, state.seed).fit(inputs, rows.labels[:count]))
        return state.model[0]
