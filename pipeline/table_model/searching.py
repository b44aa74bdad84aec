"""The template for a table, within what the time limit leaves once the members' training is set aside."""

import time
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..templates.blend import Examples
from ..templates.budget import Budget
from ..templates.importance import seconds_for_importances
from ..templates.metadatabase import search_with_memory
from ..templates.outcome import Leaderboard, seconds_to_score
from ..templates.scoring import Task, metric_for
from ..templates.search import CUT_SHORT, Search
from ..templates.text import parse
from .members import Member, TrainingRows
from .request import Means, Request
from .sharding import Sharded

_LEAST_SECONDS = 0.4
_CLOSING_SECONDS = 0.3  # For scoring, saving and printing.
_POOL_SECONDS, _SHARD_SECONDS = 3.5, 0.4  # For starting the workers, and for reading and saving one member.


@dataclass(frozen=True)
class Chosen:
    template: str
    member: Member  # Trained on the searched rows.
    generations: int
    leaderboard: Leaderboard


def chosen_template(
    request: Request, sharded: Sharded, table: pd.DataFrame, rows: TrainingRows, task: Task, means: Means
) -> Chosen:
    """`table` has the searched rows as they were read."""
    if request.template:
        template = str(parse(request.template, request.role))
        return Chosen(template, rows.trained(template), 0, {})
    lesson, scale = rows.lesson, rows.target_scale
    examples = Examples.of(rows.table, lesson.targets, lesson.groups, lesson.weights)
    if examples.classes == 1 or (examples.groups is not None and not examples.groups.any()):
        raise InputError("the rows that are not held out have only one class or group, so nothing can be learned")
    task = replace(task, targets=lesson.targets, classes=task.classes[: examples.classes])
    metric = metric_for(request.metric, replace(task, restored=scale.for_a_scorer) if scale else task)
    budget = _budget(request, sharded, means, seconds_to_score(metric, examples), rows.seconds)
    search = Search(examples, metric, budget, lesson.seed, means.start, request.ordered)
    outcome = search_with_memory(search, table, request.metadatabase, request.seed_from_same_data)
    if outcome.cut_short:
        warnings.warn(CUT_SHORT, stacklevel=1)
    unit = scale.unit_of(metric.name) if scale else 1
    scores = [unit * score if np.isfinite(score) else None for score in outcome.leaderboard["score"]]
    leaderboard = outcome.leaderboard | {"score": scores}
    del leaderboard["seconds"]  # The same request for some generations writes the same model.json.
    return Chosen(
        str(outcome.template), rows.member(examples.features, outcome.model), outcome.generations, leaderboard
    )


def _budget(request: Request, sharded: Sharded, means: Means, scoring: float, preparing: float) -> Budget:
    """With how much training must follow. `preparing` is the seconds that the searched rows took."""
    is_sharded = sharded.shards > 1
    closing, final_fits = _CLOSING_SECONDS, 1.3 * sharded.rows / len(sharded.searched)
    if not means.trains_here:
        final_fits = 0
    elif is_sharded:
        rounds = -(-sharded.shards // means.workers)
        closing += _POOL_SECONDS * (means.workers > 1) + rounds * _SHARD_SECONDS
        final_fits *= rounds / sharded.shards
    spent = time.monotonic() - means.start
    if spent + closing > request.time_limit + 1:
        warnings.warn(
            f"reading this table and training the simplest model take over {spent + closing:.0f} s, which leaves no "
            "time for a search. Raise --time-limit for a better model.",
            stacklevel=1,
        )
    if request.generations is None:  # Otherwise no measured time may shape the search.
        closing += scoring + final_fits * preparing + seconds_for_importances(request.time_limit)
    seconds = max(request.time_limit - closing, spent + _LEAST_SECONDS)
    return Budget(seconds, request.generations, final_fits=final_fits, threads=means.workers, one_fold=is_sharded)
