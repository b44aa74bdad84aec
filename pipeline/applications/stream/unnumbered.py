"""Upgrades to format 1 an estimator that was pickled before there were format numbers.

Such a pickle names the classes `Online`, `_Prediction`, `Columns`, `History`, `Row`, `Scale`, `Ensemble`, `Mixture` and
the five learners, so those names must stay where they are. Its objects come with the attributes of that time.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .history import VALUES
from .normaliser import FIRST_VALUES

_UNLEARNED = {"count": 0, "unit": 0.0}  # Of a normaliser.


def upgraded(online: Any) -> dict[str, Any]:
    """It keeps all that was learned. Labels that were still to come are learned from fresh predictions."""
    history = online._history
    capacity, width = history._features.shape
    kept = min(history.count, capacity)
    # Predicting gave places to columns, which may be more than the history has.
    features = np.pad(history._features, [(0, 0), (0, 1 + 3 * online._columns.width - width)])
    target = _normaliser(0.0, history._labels[:kept]) | {"is_target": True}
    if not kept:
        target |= _UNLEARNED
    return {
        "design": online.design,
        "searches": online.searches,
        "errors": [],
        "columns": _columns(online._columns, features[:kept, VALUES], history.count),
        "target": target if history.is_regression else None,
        "history": {
            "count": history.count,
            "features": features,
            "targets": history._targets,
            "labels": history._labels,
            "known": history._known,
            "shapes": np.tile([features.shape[1], history._targets.shape[1]], (capacity, 1)),
            "recent": np.pad(history._recent, (0, online._columns.width - len(history._recent))),
            "rare": [None] * capacity,
        },
        "ensemble": _ensemble(online._ensemble),
        "before_the_window": _ensemble(online._before_the_window),
        "waiting": [],
    }


def _normaliser(origin: float, values: np.ndarray) -> dict[str, Any]:
    """It leaves the values in the units that the learners know. The range is without the two most extreme ones."""
    ordered = origin + np.sort(values)
    inner = (ordered[1:-1] if len(ordered) > 2 else ordered).tolist() or [origin]
    return {
        "is_target": False,
        "count": max(FIRST_VALUES, len(values)),
        "origin": origin,
        "unit": 1.0,
        "low": inner[0],
        "high": inner[-1],
        "first": [],
        "outliers": [],
    }


def _columns(old: Any, values: np.ndarray, rows: int) -> dict[str, Any]:
    named: dict[Hashable, dict[str, Any]] = {}

    def column(name: Hashable) -> dict[str, Any]:
        return named.setdefault(name, {"normaliser": None, "place": None, "flag": None, "categories": {}})

    blank, shared = list(old._blank), {}
    for name, (place, first) in old._numbers.items():
        normaliser = _normaliser(first, values[:, place])
        if normaliser["low"] == normaliser["high"]:  # It was constant, or a wild first value hid all the others.
            normaliser |= _UNLEARNED
        column(name).update(normaliser=normaliser, place=place)
    for key, place in old._indicators.items():
        if isinstance(key, int):
            shared[key] = place
        elif key[1] is not None:
            column(key[0])["categories"][key[1]] = place
        elif key[0] in old._numbers:  # It marked a missing number.
            column(key[0])["flag"], blank[place] = place, 1.0
    return {
        "rows": rows,
        "named": named,
        "blank": blank,
        "shared": shared,
        "rare": {},
        "streaks": {},
        "is_sparse": False,
    }


def _ensemble(old: Any) -> dict[str, Any]:
    labels, neighbours, linear, network, forest = old.learners
    trees = [(tree.children_right, tree.feature, tree.threshold, means.copy()) for tree, means in forest._trees]
    return {
        "labels": {"learned": labels.learned, "means": labels._means},
        "neighbours": {"learned": neighbours.learned},
        "linear": {"learned": linear.learned, "weights": linear._weights, "rare_weights": np.zeros((0, 1))},
        "network": {
            "learned": network.learned,
            "steps": network._steps,
            "first": network._first,
            "second": network._second,
            "random": network._rng.bit_generator.state,
        },
        "forest": {"learned": forest.learned, "trees": trees},
        "mixture": {
            "weights": old.mixture._weights,
            "curvature": old.mixture._curvature,
            "waiting": old.mixture._waiting,
        },
    }
