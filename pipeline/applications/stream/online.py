"""The ensemble on a live stream, with the gate that decides when it is redesigned."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from river.drift import ADWIN

from ...engine.ga import evolve
from ...engine.randomness import stream
from ...engine.space import Design, design_text
from .columns import Columns, Inputs
from .ensemble import SPACE, Ensemble, Replay
from .history import LONGEST_WINDOW, VIEWS, History, Row
from .normaliser import Normaliser

WINDOW = 400  # A search replays so many rows.
MOST_WAITING = 5000  # Predictions that are remembered until their labels come.
_WATCHED = 2000  # The drift detector reads the errors of at most so many rows.
_POPULATION = 6
_FEWEST_REPLAYED = 100
_STANDARD_ERRORS = 2  # By which a new design must beat the current one.


class _Prediction(NamedTuple):
    row: Row
    guesses: np.ndarray | None  # There are none before the first label.
    mixed: np.ndarray | None


class Online:
    def __init__(self, is_regression: bool, seed: int, search: str) -> None:
        self.design = SPACE.start
        self.searches = 0
        self._seed = seed
        self._search = search
        self.columns = Columns()
        self._target = Normaliser(is_target=True) if is_regression else None
        self._history = History(LONGEST_WINDOW + 2 * WINDOW, is_regression)
        self._ensemble = Ensemble.new(is_regression, seed)
        self._before_the_window = copy.deepcopy(self._ensemble)
        self._waiting: dict[Inputs, _Prediction] = {}
        self._errors: list[float] = []  # Since the last drift.

    def predict(self, inputs: Inputs) -> np.ndarray | None:
        return self._output(self._predicted(inputs))

    def predict_and_wait(self, inputs: Inputs) -> np.ndarray | None:
        """It is remembered, so that a label which comes late is learned against what was predicted at the time."""
        prediction = self._waiting.pop(inputs, None)
        if prediction is None or prediction.row.known != self._history.count:
            prediction = self._predicted(inputs)
        self._waiting[inputs] = prediction
        if len(self._waiting) > MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        return self._output(prediction)

    def learn(self, inputs: Inputs, label: float) -> None:
        history = self._history
        prediction = self._waiting.pop(inputs, None) or self._predicted(inputs)
        if self._target:
            label = self._target.learned_target(label, history.last_label)
        history.add(learned_row(self.columns, history, inputs, prediction.row), label)
        self._ensemble.learn(history, self.design, prediction.guesses)
        if prediction.mixed is not None:
            self._errors.append(self._error(prediction.mixed, label))
        if history.count % WINDOW == 0:
            if self._error_has_risen() if self._search == "drift" else self._search == "always":
                self._redesign()
            self._errors = self._errors[WINDOW - _WATCHED :]
            self._before_the_window = copy.deepcopy(self._ensemble)

    def _predicted(self, inputs: Inputs) -> _Prediction:
        row = self._history.new_row(*self.columns.encode(inputs))
        if not row.known:
            return _Prediction(row, None, None)
        guesses = self._ensemble.guesses(self._history, self.design, row)
        return _Prediction(row, guesses, self._ensemble.mixture.mix(guesses))

    def _output(self, prediction: _Prediction) -> np.ndarray | None:
        if self._target and prediction.mixed is not None:
            return self._target.restored(prediction.mixed)
        return prediction.mixed

    def _error(self, mixed: np.ndarray, label: float) -> float:
        if not self._target:
            return float(mixed.argmax() != label)
        error, spread = abs(mixed.item() - label), self._history.scale(self._history.count).target_spread
        return min(1.0, error / spread) if spread else float(error > 0)

    def _error_has_risen(self) -> bool:
        """A new detector reads the recent errors each time, so that a saved estimator need not hold River's."""
        detector, errors, has_risen = ADWIN(delta=0.002), self._errors, False
        start = 0
        for index, error in enumerate(errors):
            detector.update(error)
            if detector.drift_detected:
                has_risen |= bool(detector.estimation > np.mean(errors[start:index]))
                start = index + 1
        self._errors = errors[start:]
        return has_risen

    def _redesign(self) -> None:
        history = self._history
        start = history.count - WINDOW
        # A row that was predicted before the window began cannot be replayed from there.
        too_early = [index for index in range(start, history.count) if history.row(index).known < max(1, start)]
        rows = range(max(too_early, default=start - 1) + 1, history.count)
        if len(rows) < _FEWEST_REPLAYED:
            return
        replay = Replay(self._before_the_window, history, rows)
        targets = history.targets(np.array(rows))
        tried: dict[str, tuple[Ensemble, np.ndarray]] = {}

        def errors(design: Design) -> np.ndarray:
            if design_text(design) not in tried:
                ensemble, predictions = replay.under(design)
                tried[design_text(design)] = ensemble, np.square(predictions - targets).sum(axis=1)
            return tried[design_text(design)][1]

        def fitness(designs: Sequence[Design]) -> list[float]:
            gains = [errors(self.design) - errors(design) for design in designs]
            return [each.mean() - _STANDARD_ERRORS * each.std() / len(each) ** 0.5 for each in gains]

        best = evolve(SPACE, fitness, self.design, _POPULATION, 1, stream(self._seed, history.count))
        self.searches += 1
        if best != self.design:
            self.design, self._ensemble = best, replace(tried[design_text(best)][0], unmixed=())
            self._ensemble.learn(history, best, None)  # Or else the next prediction would, if there is one.


def learned_row(columns: Columns, history: History, inputs: Inputs, predicted: Row) -> Row:
    """Lets the columns learn a row. It keeps the features that it was predicted from, and gains any that are new."""
    columns.learn(inputs)
    has_rare_keys = columns.rare and not all(map(columns.columns.__contains__, inputs.names))
    if len(predicted.features) == 1 + VIEWS * len(columns.blank) and not has_rare_keys:
        return predicted
    row = history.new_row(*columns.encode(inputs))
    row.features[: len(predicted.features)] = predicted.features
    return row._replace(known=predicted.known)
