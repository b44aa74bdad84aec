"""The ensemble on a live stream, with the gate that decides when it is redesigned."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from river.drift import ADWIN

from ...engine.ga import evolve
from ...engine.randomness import stream
from ...engine.space import Design, design_text
from .columns import Columns
from .ensemble import SPACE, Ensemble, Replay
from .history import LONGEST_WINDOW, History, Row

WINDOW = 400  # A search replays so many rows.
MOST_WAITING = 5000  # Predictions that are remembered until their labels come.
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
        self._columns = Columns()
        self._history = History(LONGEST_WINDOW + 2 * WINDOW, is_regression)
        self._ensemble = Ensemble.new(is_regression, seed)
        self._before_the_window = copy.deepcopy(self._ensemble)
        self._waiting: dict[bytes, _Prediction] = {}
        self._detector = ADWIN(delta=0.002)
        self._has_drifted = False

    def predict(self, inputs: Mapping[Any, Any]) -> np.ndarray | None:
        """It is remembered, so that a label which comes late is learned against what was predicted at the time."""
        values = self._columns.encode(inputs)
        key = _key(values)
        prediction = self._waiting.pop(key, None)
        if prediction is None or prediction.row.known != self._history.count:
            prediction = self._predicted(values)
        self._waiting[key] = prediction
        if len(self._waiting) > MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        return prediction.mixed

    def learn(self, inputs: Mapping[Any, Any], label: float) -> None:
        history = self._history
        values = self._columns.encode(inputs)
        prediction = self._waiting.pop(_key(values), None) or self._predicted(values)
        history.add(prediction.row, label)
        self._ensemble.learn(history, self.design, prediction.guesses)
        if prediction.mixed is not None:
            self._watch(prediction.mixed, label)
        if history.count % WINDOW == 0:
            if self._search == "always" or (self._search == "drift" and self._has_drifted):
                self._redesign()
            self._has_drifted = False
            self._before_the_window = copy.deepcopy(self._ensemble)

    def _predicted(self, values: np.ndarray) -> _Prediction:
        row = self._history.new_row(values)
        if not row.known:
            return _Prediction(row, None, None)
        guesses = self._ensemble.guesses(self._history, self.design, row.features)
        return _Prediction(row, guesses, self._ensemble.mixture.mix(guesses))

    def _watch(self, mixed: np.ndarray, label: float) -> None:
        """Only a rise of the error is a reason to search."""
        history = self._history
        if history.is_regression:
            error = min(1.0, abs(mixed[0] - label) / history.scale(history.count).target_spread)
        else:
            error = float(mixed.argmax() != label)
        before = self._detector.estimation
        self._detector.update(error)
        self._has_drifted |= self._detector.drift_detected and self._detector.estimation > before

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


def _key(values: np.ndarray) -> bytes:
    """It stays the same when later rows bring new columns."""
    places = (np.abs(values) > 0).nonzero()[0]
    return places.tobytes() + values[places].tobytes()
