"""The time that a fit may take, which every model below it can ask for."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

_deadlines = ContextVar("deadlines", default=(math.inf, math.inf))


class OutOfTime(Exception):
    pass


@contextmanager
def fitting() -> Iterator[None]:
    """Quiet, for all threads. Only the thread that starts the others may enter it."""
    with warnings.catch_warnings(), until(math.inf):
        warnings.simplefilter("ignore", ConvergenceWarning)  # Iterations are a parameter like any other.
        warnings.filterwarnings("ignore", "Number of classes in training fold|The number of unique classes")
        yield


@contextmanager
def until(deadline: float, last_round: float = math.inf) -> Iterator[None]:
    """Past the deadline, no model starts or predicts. Past `last_round`, one that learns in rounds keeps what it has.

    scikit-learn checks nothing here, since the data has been checked once.
    """
    token = _deadlines.set((deadline, last_round))
    try:
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True), np.errstate(all="ignore"):
            yield
    finally:
        _deadlines.reset(token)


def check_deadline() -> None:
    if time.monotonic() > _deadlines.get()[0]:
        raise OutOfTime


def has_time_for_a_round() -> bool:
    return time.monotonic() < min(_deadlines.get())
