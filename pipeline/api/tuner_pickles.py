"""What a pickled `Tuner` holds: a format number, plain data, and the user's own space, functions and states."""

from dataclasses import replace
from typing import Any

from ..common.errors import InputError
from ..engine.progress import Progress
from ..engine.record import Evaluation, Record
from ..storage.plain_progress import as_plain, from_plain
from .users_loop import Scored, TunerSettings, UsersLoop

FORMAT = 1
Parts = tuple[str, UsersLoop, Progress, Scored]  # The approach, the algorithm, the progress and the best state.


def as_stored(approach: str, algorithm: UsersLoop, progress: Progress, best: Scored) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "approach": approach,
        "space": algorithm.space,
        "first": algorithm.first,
        "step": algorithm.user_step,
        "score": algorithm.user_score,
        "settings": algorithm.settings.model_dump(exclude_unset=True),
        "maximise": algorithm.maximise,
        "seed": algorithm.seed,
        "progress": as_plain(progress),
        "states": [tuple(each.state) for each in progress.lineages],
        "evaluations": [row._asdict() for rows in progress.record.by_page() for row in rows],
        "best": tuple(best),
    }


def from_stored(stored: dict[str, Any]) -> Parts:
    if "format" not in stored:
        return _from_its_attributes(stored)
    if stored["format"] > FORMAT:
        raise InputError("this Tuner was saved by a newer onmar; upgrade onmar to load it")
    algorithm = UsersLoop(
        space=stored["space"],
        first=stored["first"],
        user_step=stored["step"],
        user_score=stored["score"],
        settings=TunerSettings.model_validate(stored["settings"]),
        maximise=stored["maximise"],
        seed=stored["seed"],
    )
    states = [Scored(*each) for each in stored["states"]]
    record = Record().plus(Evaluation(**row) for row in stored["evaluations"])
    progress = from_plain(stored["progress"], None, states, record)  # The loop finds the best state again.
    return stored["approach"], algorithm, progress, Scored(*stored["best"])


def _from_its_attributes(attributes: dict[str, Any]) -> Parts:
    """Version 0.3 pickled its own objects. Its settings lack the keys that came later, and its progress a record."""
    algorithm, best = attributes["_loop"], attributes["_best"]
    given = {key: getattr(algorithm.settings, key) for key in algorithm.settings.model_fields_set}
    algorithm = replace(algorithm, settings=TunerSettings.model_validate(given))
    progress = Progress(**vars(attributes["_progress"]))
    return attributes["_approach"], algorithm, progress, best.state if best else algorithm.start()
