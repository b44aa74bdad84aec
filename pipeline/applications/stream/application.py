"""The stream application. The rows are cut into windows, one more than there are timesteps.

At timestep t, the labels of window t have arrived. A design is validated by replaying that window, and the design that
is chosen then predicts the next window, which is the test. Each row is predicted before it is learned.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...config.settings import Part
from ...datasets.splits import Fold, all_alike
from ...datasets.tables import as_table
from ...datasets.windows import windows
from ...engine.application import Application, Score
from ...engine.metrics import Metric
from ...engine.randomness import seed_from
from ...engine.space import Design, design_text
from .columns import Columns, Inputs
from .ensemble import SPACE, Ensemble, Replay, effective
from .history import VALUES, History
from .normaliser import Normaliser
from .online import learned_row
from .settings import StreamSettings

Path = tuple[tuple[int, str], ...]  # Windows in a row, each with the text of the design that it was learned under.


@dataclass(frozen=True)
class State:
    """The path decides the learners, so a checkpoint need not hold them."""

    timestep: int
    path: Path  # Up to the window before this timestep's.
    design: str | None
    predicted: np.ndarray  # What the reported states of earlier timesteps predicted for their test windows.

    def until(self, part: Part) -> Path:
        design = self.design or design_text(SPACE.start)
        last = self.timestep + (part == "test")
        return (*self.path, *((window, design) for window in range(self.timestep, last + 1)))


class Stream(Application[State]):
    space = SPACE
    feature_names = ("held_out_error", "label_change", "input_shift")
    why_no_predictions = "a stream's model goes on learning from new labels; use StreamClassifier or StreamRegressor"

    def __init__(self, settings: StreamSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        rows = np.concatenate([fold.rows["train"], fold.rows["test"]])
        self._windows = windows(len(rows), settings.timesteps)
        self._labels = fold.dataset.labels[rows]
        self._seed = seed_from(rng)
        self._history = History(len(rows), fold.is_regression)
        self._target = Normaliser(is_target=True)
        # The learners number the classes as they arrive, so they know nothing of those that are still to come.
        self._classes = list(dict.fromkeys(() if fold.is_regression else self._labels.tolist()))
        columns = Columns()
        for window in self._windows:
            table = as_table(fold.dataset, np.asarray(fold.dataset.inputs[rows[window]]))
            for record, label in zip(table.to_dict("records"), self._labels[window].tolist(), strict=True):
                inputs = Inputs.of(record)
                row = learned_row(columns, self._history, inputs, self._history.new_row(*columns.encode(inputs)))
                if fold.is_regression:
                    self._history.add(row, self._target.learned_target(label, self._history.last_label))
                else:
                    self._history.add(row, self._classes.index(label))
        self._replays: dict[tuple[Path, int], Replay] = {}
        self._outcomes: dict[Path, tuple[Ensemble, np.ndarray]] = {}

    def start(self) -> State:
        return State(0, (), None, np.zeros((0, self.fold.classes or 1)))

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return replace(state, design=design_text(design))

    def effective(self, state: State, design: Design) -> Design:
        return effective(design)

    def with_new_rows(self, timestep: int, state: State, reported: State) -> State:
        if state.timestep == timestep:
            return state
        path = state.until("validation") if state.design else ()
        return State(timestep, path, state.design, self._outputs(reported, "test"))

    def predict(self, state: State, part: Part) -> np.ndarray:
        """For the test part, it reaches as far as this timestep's test window."""
        outputs = self._outputs(state, part)
        return outputs[:, 0] if self.fold.is_regression else outputs.argmax(axis=1)

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        return self._outputs(state, part)

    def score(self, state: State, part: Part) -> Score:
        return Score.of(self._labels[self._rows(state, part)], self.predict(state, part))

    def measure(self, state: State, part: Part, metric: Metric) -> float:
        predict = self.predict_proba if metric.needs == "probabilities" else self.predict
        truth = self._labels[self._rows(state, part)]
        if metric.when_alike is not None and all_alike(truth):
            return metric.when_alike  # These rows cannot tell one design from another.
        return metric.function(truth, predict(state, part))

    def window_scores(self, state: State, metric: Metric) -> tuple[float | None, float | None]:
        window = np.array(self._windows[state.timestep + 1])
        truth = self._labels[window]
        if metric.when_alike is not None and all_alike(truth):
            return None, None
        if metric.needs == "probabilities":
            return float(metric.function(truth, self.predict_proba(state, "test")[-len(window) :])), None
        own = metric.function(truth, self.predict(state, "test")[-len(window) :])
        return float(own), float(metric.function(truth, self._labels[window - 1]))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        if not state.timestep:
            return {}
        earlier, latest = (np.array(window) for window in self._windows[state.timestep - 1 : state.timestep + 1])
        history = self._history.as_of(int(latest[-1]) + 1)
        scale, targets = history.scale(int(latest[0])), history.targets(latest)
        errors = targets - self._outcome(state.until("validation"))[1][:, : history.outputs]
        shift = scale(history.features(latest)).mean(axis=0) - scale(history.features(earlier)).mean(axis=0)
        return {
            "held_out_error": np.abs(scale.in_spreads(errors)).mean(),
            "label_change": np.abs(scale.in_spreads(targets - history.targets(latest - 1))).mean(),
            "input_shift": np.abs(shift[VALUES]).mean() if history.width > 1 else 0.0,
        }

    def save(self, state: State) -> dict[str, np.ndarray]:
        return {
            "course": np.array(json.dumps([state.timestep, state.path, state.design])),
            "predicted": state.predicted,
        }

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        timestep, path, design = json.loads(arrays["course"].item())
        return State(timestep, tuple(map(tuple, path)), design, arrays["predicted"])

    def _rows(self, state: State, part: Part) -> slice:
        if part == "test":
            return slice(self._windows[1].start, self._windows[state.timestep + 1].stop)
        return slice(self._windows[state.timestep].start, self._windows[state.timestep].stop)

    def _outputs(self, state: State, part: Part) -> np.ndarray:
        learned = self._outcome(state.until(part))[1]
        if self.fold.is_regression:
            outputs = self._target.restored(learned)
        else:
            outputs = np.zeros((len(learned), self.fold.classes))
            outputs[:, self._classes] = learned
        return np.concatenate([state.predicted, outputs]) if part == "test" else outputs

    def _outcome(self, path: Path) -> tuple[Ensemble, np.ndarray]:
        """The ensemble after that path, and its predictions for the last window. Recent ones are remembered."""
        known = len(path)
        while known and path[:known] not in self._outcomes:
            known -= 1
        outcome = (
            self._outcomes[path[:known]] if known else (Ensemble.new(self.fold.is_regression, self._seed), np.zeros(0))
        )
        for length in range(known, len(path)):
            window, design = path[length]
            replay = Replay(outcome[0], self._history, self._windows[window])
            outcome = self._replays.setdefault((path[:length], window), replay).under(json.loads(design))
            self._forget_before(window - 2)
            self._outcomes[path[: length + 1]] = outcome
        return outcome

    def _forget_before(self, window: int) -> None:
        self._replays = {key: each for key, each in self._replays.items() if key[1] >= window}
        self._outcomes = {path: each for path, each in self._outcomes.items() if path[-1][0] >= window}
