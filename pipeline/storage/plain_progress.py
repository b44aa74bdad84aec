"""A loop's progress as plain lists and dictionaries, for checkpoints and for a pickled `Tuner`.

The states and the record are left to the caller, since each of the two keeps them in its own way.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.clock import Spent
from ..engine.lineage import Held, Lineage
from ..engine.progress import DivergedEntry, Entry, Progress, Timestep, Tried
from ..engine.record import Record
from ..engine.space import Design


def as_plain(progress: Progress) -> dict[str, Any]:
    return {
        "trace": [row._asdict() for row in progress.trace],
        "knowledge": [[*entry, entry.state_score] if entry.diverged else [*entry] for entry in progress.knowledge],
        "tried": {key: [*tried] for key, tried in progress.tried.items()},
        "searching": [*progress.searching],
        "lineages": [[each.key, each.schedule, each.score, each.diverged] for each in progress.lineages],
        "effects": [each.effects for each in progress.lineages],
        "gate_searches": progress.gate_searches,
        "notes": progress.notes,
        "stopped": progress.stopped,
    }


def from_plain(plain: Mapping[str, Any], best_state: Any, states: Sequence[Any], record: Record) -> Progress:
    """`states` has one for each lineage."""
    trace = tuple(Timestep(**row) for row in plain["trace"])
    effects = plain.get("effects", [()] * len(states))
    lineages = tuple(
        Lineage(key, tuple(schedule), score, diverged, Held(state), tuple(read))
        for (key, schedule, score, diverged), state, read in zip(plain["lineages"], states, effects, strict=True)
    )
    return Progress(
        trace=trace,
        knowledge=tuple(_entry(*row) for row in plain["knowledge"]),
        state=best_state,
        tried={key: Tried(*tried) for key, tried in plain["tried"].items()},
        searching=Spent(*plain["searching"]),
        lineages=lineages,
        notes=plain["notes"],
        stopped=plain["stopped"],
        evaluations=sum(row.evaluations for row in trace),
        record=record,
        gate_searches=plain.get("gate_searches"),
    )


def _entry(
    timestep: int, features: list[float], design: Design, score: float, tried: list[Any], kept: float | None = None
) -> Entry:
    entry = Entry(timestep, tuple(features), design, score, tuple(map(tuple, tried)))
    return entry if kept is None else DivergedEntry.of(entry, kept)
