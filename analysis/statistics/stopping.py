"""`stop_when_decided`: which approaches need no more runs on a dataset. That follows from the scores alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .contrasts import Scores
from .standings import Outcome, against

_DECIDED = (Outcome.BETTER, Outcome.WORSE, Outcome.EQUIVALENT)


class Course(NamedTuple):
    runs: int  # That the approaches which have not stopped may have by now.
    stopped: dict[str, int]  # The runs of each that has stopped early.


def course_of(scores: Scores, reference: str, margin: float, begun: Mapping[str, int]) -> Course:
    """Of one dataset, whose scores have a row for every run. It takes each look for which all scores are there.

    No approach stops short of the runs that it has `begun`, as after a change of the rule. The report uses all of them.
    """
    (dataset,) = scores.datasets
    *early, most = dataset.boundaries.looks
    stopped: dict[str, int] = {}
    for look in early:
        runs = np.array([stopped.get(name, look) for name in scores.approaches])
        is_seen = np.arange(look)[:, None] < runs
        if np.isnan(dataset.values[:look][is_seen]).any():
            return Course(look, stopped)
        seen = dataset._replace(values=np.where(is_seen, dataset.values[:look], np.nan))
        for each in against(replace(scores, datasets=[seen]), reference, margin):
            if each.outcome in _DECIDED and begun.get(each.contrast.approach, 0) <= look:
                stopped.setdefault(each.contrast.approach, look)
        if len(stopped) == len(scores.approaches) - 1:
            return Course(look, stopped | {reference: look})
    return Course(most, stopped)
