"""The learners and their mixture under one design, and the replay by which designs are compared."""

import copy
from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...engine.space import Design, Neighbourhood
from .history import LONGEST_WINDOW, History, Row
from .learners import LEARNERS, Learner
from .mixture import Mixture

SPACE = Neighbourhood(
    {
        "neighbours": (0, 1, 3, 8, 20),
        "short_window": (12, 40, 120),
        "relevance": (0.0, 0.5, 1.0),
        "linear_rate": (0, 0.1, 0.5, 2.0, 8.0, 30.0),
        "linear_changes": (False, True),
        "network_rate": (0, 0.002, 0.006, 0.02),
        "network_window": (100, 600, LONGEST_WINDOW),
        "network_changes": (False, True),
        "forest_window": (0, 250, 1000, LONGEST_WINDOW),
        "forest_changes": (False, True),
        "mixture_memory": (200, 1000, 5000),
    },
    start={
        "neighbours": 8,
        "short_window": 40,
        "relevance": 0.5,
        "linear_rate": 2.0,
        "linear_changes": False,
        "network_rate": 0.006,
        "network_window": LONGEST_WINDOW,
        "network_changes": True,
        "forest_window": LONGEST_WINDOW,
        "forest_changes": False,
        "mixture_memory": 1000,
    },
)
_PLACES = [slice(*ends) for ends in pairwise([0, *accumulate(kind.guesses for kind in LEARNERS)])]
_GUESSES = _PLACES[-1].stop


def _is_on(learner: Learner, design: Design) -> bool:
    return not learner.genes or bool(design[learner.genes[0]])


def effective(design: Design) -> Design:
    """Without the settings of the learners that are switched off."""
    unused = {gene for kind in LEARNERS if kind.genes and not design[kind.genes[0]] for gene in kind.genes[1:]}
    return {gene: value for gene, value in design.items() if gene not in unused}


@dataclass
class Ensemble:
    learners: list[Learner]
    mixture: Mixture
    unmixed: tuple[tuple[int, np.ndarray], ...] = ()  # After a replay: the guesses whose labels were still to come.

    @classmethod
    def new(cls, is_regression: bool, seed: int) -> "Ensemble":
        return cls([kind(seed) for kind in LEARNERS], Mixture(_GUESSES, is_regression))

    def guesses(self, history: History, design: Design, row: Row) -> np.ndarray:
        """From every label that has arrived."""
        found = np.zeros((_GUESSES, history.outputs))
        for learner, place in zip(self.learners, _PLACES, strict=True):
            if _is_on(learner, design):
                learner.catch_up(history, design, history.count)
                learner.guess(history, design, row, found[place])
            else:
                found[place] = found[_PLACES[0].stop - 1]  # The labels' slow average stands in.
        return found

    def learn(self, history: History, design: Design, guesses: np.ndarray | None) -> None:
        """After the row that had these guesses was added to the history."""
        if guesses is not None:
            self.mixture.learn(guesses, history.targets(history.count - 1), design["mixture_memory"])
        for learner in self.learners:
            if _is_on(learner, design):
                learner.catch_up(history, design, history.count)


@dataclass
class Replay:
    """Runs copies of an ensemble over some rows again, each with the labels and columns that were known at its time."""

    ensemble: Ensemble
    history: History
    rows: range
    _guessed: dict[tuple[Any, ...], tuple[Learner, np.ndarray]] = field(default_factory=dict)

    def under(self, design: Design) -> tuple[Ensemble, np.ndarray]:
        """The ensemble afterwards, and each row's prediction."""
        history, rows = self.history, self.rows
        learners, parts = zip(*(self._guesses(learner, design) for learner in self.ensemble.learners), strict=True)
        guesses = np.concatenate(parts, axis=1)
        for learner, place in zip(learners, _PLACES, strict=True):
            if not _is_on(learner, design):
                guesses[:, place] = parts[0][:, -1:]
        mixture, unmixed = copy.deepcopy(self.ensemble.mixture), deque(self.ensemble.unmixed)
        predictions = np.zeros((len(rows), history.outputs))
        for at, index in enumerate(rows):
            known = history.row(index).known
            then = history.as_of(known)
            while unmixed and unmixed[0][0] < known:
                earlier, guessed = unmixed.popleft()
                mixture.learn(guessed, then.targets(earlier), design["mixture_memory"])
            own = guesses[at, :, : then.outputs].copy()
            predictions[at, : then.outputs] = mixture.mix(own)
            if known:
                unmixed.append((index, own))
        return Ensemble(list(learners), mixture, tuple(unmixed)), predictions

    def _guesses(self, learner: Learner, design: Design) -> tuple[Learner, np.ndarray]:
        """Designs that agree on a learner's genes share its work."""
        key = type(learner), *(design[gene] for gene in learner.genes)
        if key not in self._guessed:
            learner = copy.deepcopy(learner)
            guesses = np.zeros((len(self.rows), learner.guesses, self.history.outputs))
            for index, out in zip(self.rows if _is_on(learner, design) else (), guesses, strict=False):
                if known := self.history.row(index).known:
                    then = self.history.as_of(known)
                    learner.catch_up(then, design, known)
                    learner.guess(then, design, then.row(index), out[:, : then.outputs])
            self._guessed[key] = learner, guesses
        return self._guessed[key]
