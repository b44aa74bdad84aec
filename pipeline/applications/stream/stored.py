"""What a pickled stream estimator holds: plain data and arrays, under names that are fixed by its format.

The tables here map those names to today's attributes, which may be renamed freely. Caches are not stored.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from .columns import Column, Columns, Inputs
from .ensemble import Ensemble
from .history import Rare, Row
from .learners import Tree
from .normaliser import Normaliser
from .online import Online, _Prediction

Plain = dict[str, Any]

_ONLINE = {"design": "design", "searches": "searches", "errors": "_errors"}
_COLUMNS = {name: name for name in ("rows", "blank", "shared", "rare", "streaks", "is_sparse")}
_HISTORY = {"count": "count"} | {
    name: f"_{name}" for name in ("features", "targets", "labels", "known", "shapes", "recent")
}
_MIXTURE = {"weights": "_weights", "curvature": "_curvature", "waiting": "_waiting"}
_LEARNERS = {  # In the ensemble's order.
    "labels": {"learned": "learned", "means": "_means"},
    "neighbours": {"learned": "learned"},
    "linear": {"learned": "learned", "weights": "_weights", "rare_weights": "_rare_weights"},
    "network": {"learned": "learned", "steps": "_steps", "first": "_first", "second": "_second"},
    "forest": {"learned": "learned"},
}


def plain(online: Any) -> Plain:
    """Of an `Online`."""
    columns, history = online.columns, online._history
    return _read(online, _ONLINE) | {
        "columns": _read(columns, _COLUMNS) | {"named": {name: asdict(each) for name, each in columns.columns.items()}},
        "target": online._target and asdict(online._target),
        "history": _read(history, _HISTORY) | {"rare": [rare and tuple(rare) for rare in history._rare]},
        "ensemble": _plain_ensemble(online._ensemble),
        "before_the_window": _plain_ensemble(online._before_the_window),
        "waiting": [
            (tuple(inputs), (row.features, row.known, row.rare and tuple(row.rare)), guesses, mixed)
            for inputs, (row, guesses, mixed) in online._waiting.items()
        ],
    }


def restore(online: Online, stored: Plain) -> None:
    """Into a new one."""
    _write(online, _ONLINE, stored)
    _restore_columns(online.columns, stored["columns"])
    online._target = stored["target"] and Normaliser(**stored["target"])
    _write(online._history, _HISTORY, stored["history"])
    online._history._rare = [rare and Rare(*rare) for rare in stored["history"]["rare"]]
    _restore_ensemble(online._ensemble, stored["ensemble"])
    _restore_ensemble(online._before_the_window, stored["before_the_window"])
    for inputs, (features, known, rare), guesses, mixed in stored["waiting"]:
        online._waiting[Inputs(*inputs)] = _Prediction(Row(features, known, rare and Rare(*rare)), guesses, mixed)


def _restore_columns(columns: Columns, stored: Plain) -> None:
    _write(columns, _COLUMNS, stored)
    for name, column in stored["named"].items():
        normaliser = column["normaliser"] and Normaliser(**column["normaliser"])
        columns.columns[name] = Column(normaliser, column["place"], column["flag"], column["categories"])


def _plain_ensemble(ensemble: Any) -> Plain:
    learners = dict(zip(_LEARNERS, ensemble.learners, strict=True))
    stored = {name: _read(learner, _LEARNERS[name]) for name, learner in learners.items()}
    stored["network"]["random"] = learners["network"]._rng.bit_generator.state
    stored["forest"]["trees"] = [tuple(map(np.array, tree)) for tree in learners["forest"]._trees]
    return stored | {"mixture": _read(ensemble.mixture, _MIXTURE)}


def _restore_ensemble(ensemble: Ensemble, stored: Plain) -> None:
    learners: dict[str, Any] = dict(zip(_LEARNERS, ensemble.learners, strict=True))
    for name, learner in learners.items():
        _write(learner, _LEARNERS[name], stored[name])
    learners["network"]._rng.bit_generator.state = stored["network"]["random"]
    learners["forest"]._trees = [Tree.of(*tree) for tree in stored["forest"]["trees"]]
    _write(ensemble.mixture, _MIXTURE, stored["mixture"])


def _read(source: object, attributes: dict[str, str]) -> Plain:
    return {key: getattr(source, attribute) for key, attribute in attributes.items()}


def _write(target: object, attributes: dict[str, str], stored: Plain) -> None:
    for key, attribute in attributes.items():
        setattr(target, attribute, stored[key])
