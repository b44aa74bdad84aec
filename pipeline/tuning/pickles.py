"""What a tuner stores: a format number, plain data, and the user's own space and states.

A pickle also holds the user's functions. A folder has the states in files of their own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..common.errors import InputError
from ..engine.progress import Progress
from ..engine.record import Evaluation, Record
from ..storage.plain_progress import as_plain, from_plain
from .calls import Call
from .states import Kept
from .users_loop import Findings, Question, Scored, TunerSettings

FORMAT = 2


@dataclass(frozen=True)
class Standing:
    """Where a tuner stands between two timesteps."""

    first: Kept
    best: Scored
    progress: Progress = field(default_factory=Progress)
    findings: Findings = field(default_factory=lambda: Findings([], []))
    seconds: float = 0.0


def as_stored(question: Question, standing: Standing, put: Callable[[Kept], Any]) -> dict[str, Any]:
    """`put` gives what stands for a state."""
    places: dict[Kept, int] = {standing.first: 0}

    def plain(scored: Scored) -> tuple[Any, ...]:
        return places.setdefault(scored.state, len(places)), *scored[1:]

    progress = standing.progress
    return {
        "format": FORMAT,
        **vars(question),
        "settings": question.settings.model_dump(exclude_unset=True),
        "progress": as_plain(progress),
        "evaluations": [row._asdict() for rows in progress.record.by_page() for row in rows],
        "calls": [tuple(call) for call in standing.findings.calls],
        "seconds": standing.seconds,
        "states": [plain(each.state) for each in progress.lineages],
        "best": plain(standing.best),
        "best_few": [plain(each) for each in standing.findings.best],
        "kept": [put(kept) for kept in places],
    }


def question_in(stored: dict[str, Any]) -> Question:
    plain = {key: stored[key] for key in ("space", "approach", "maximise", "seed", "fixed", "workers")}
    return Question(settings=TunerSettings.model_validate(stored["settings"]), **plain)


def standing_in(stored: dict[str, Any], get: Callable[[Any], Kept]) -> Standing:
    kept = [get(each) for each in stored["kept"]]

    def scored(plain: tuple[Any, ...]) -> Scored:
        return Scored(kept[plain[0]], *plain[1:])

    record = Record().plus(Evaluation(**row) for row in stored["evaluations"])
    states = [scored(each) for each in stored["states"]]
    progress = from_plain(stored["progress"], None, states, record)  # The loop finds the best state again.
    findings = Findings([Call(*call) for call in stored["calls"]], [scored(each) for each in stored["best_few"]])
    return Standing(kept[0], scored(stored["best"]), progress, findings, stored["seconds"])


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    if "format" not in stored:
        stored = _from_its_attributes(stored)
    if stored["format"] > FORMAT:
        raise InputError("this Tuner was saved by a newer onmar; upgrade onmar to load it")
    return _from_format_1(stored) if stored["format"] == 1 else stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had each state in its place. Of the calls of `step`, it knew only those that were evaluations."""
    states = [*stored["states"], stored["best"]]
    *lineages, best = [(at + 1, schedule, score, None) for at, (_, schedule, score, *_) in enumerate(states)]
    sign, timesteps = 1 if stored["maximise"] else -1, stored["settings"]["timesteps"]
    phases = list(dict.fromkeys(row["phase"] for row in stored["evaluations"]))
    calls: list[tuple[Any, ...]] = []
    for row in stored["evaluations"]:
        timestep = phases.index(row["phase"]) * timesteps + row["timestep"]
        score, error = (math.nan, "Diverged") if row["diverged"] else (sign * row["score"], None)
        calls.append((timestep, None, row["steps"] + 1, row["design"], score, {}, error, math.nan))
    return stored | {
        "fixed": (),
        "workers": 1,
        "calls": calls,
        "seconds": 0.0,
        "states": lineages,
        "best": best,
        "best_few": [],
        "kept": [stored["first"], *(each[0] for each in states)],
        "functions": {"step": stored["step"], "score": stored["score"]},
        "limits": {"max_states": None, "keep_best": 1, "time_limit": None},
    }


def _from_its_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Version 0.3 pickled its own objects. Its settings lack the keys that came later, and its progress a record."""
    loop, best = attributes["_loop"], attributes["_best"]
    progress = Progress(**vars(attributes["_progress"]))
    return {
        "format": 1,
        "approach": attributes["_approach"],
        "space": loop.space,
        "first": loop.first,
        "step": loop.user_step,
        "score": loop.user_score,
        "settings": {key: getattr(loop.settings, key) for key in loop.settings.model_fields_set},
        "maximise": loop.maximise,
        "seed": loop.seed,
        "progress": as_plain(progress),
        "states": [tuple(each.state) for each in progress.lineages],
        "evaluations": [],
        "best": tuple(best.state) if best else (loop.first, (), None),
    }
