"""Where every cell stands. A cell is done when its results file is whole, and alive when its task is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import is_whole_parquet
from ..schedulers import SCHEDULERS
from ..schedulers.base import SchedulerError, TaskState, TaskStates
from .failures import Failure, read_failure
from .ledger import Claim, Ledger, Notes

State = Literal["done", "running", "queued", "failed", "missing"]
STATES: tuple[State, ...] = ("done", "running", "queued", "failed", "missing")
TaskId = tuple[int, int]  # A claim's number, and an index into its tasks.


@dataclass(frozen=True)
class Survey:
    cells: dict[Cell, State]
    failures: dict[Cell, Failure]
    claims: dict[int, Claim]
    owners: dict[Cell, TaskId]  # Of the unfinished cells that were ever claimed.
    tasks: TaskStates
    notes: dict[TaskId, Notes]
    unanswered: str | None  # Why the scheduler could not be asked. Its tasks then count as queued.

    @property
    def next_number(self) -> int:
        return max(self.claims, default=0) + 1

    def having(self, *states: State) -> list[Cell]:
        return [cell for cell, state in self.cells.items() if state in states]

    def alive(self) -> list[TaskId]:
        return [task for task, found in self.tasks.items() if found.state != "ended"]

    def costs(self) -> tuple[dict[str, float], dict[str, int]]:
        """A cell's seconds by kind and its memory by pair: as measured where cells have run, else as estimated."""
        seconds = {kind: value for claim in self.claims.values() for kind, value in claim.seconds.items()}
        memory = {pair: value for claim in self.claims.values() for pair, value in claim.memory.items()}
        totals: dict[str, tuple[int, float]] = {}
        for notes in self.notes.values():
            memory |= {pair: max(peak, memory.get(pair, 0)) for pair, peak in notes.memory.items()}
            for kind, (cells, spent) in notes.finished.items():
                before = totals.get(kind, (0, 0.0))
                totals[kind] = before[0] + cells, before[1] + spent
        return seconds | {kind: spent / cells for kind, (cells, spent) in totals.items()}, memory

    def require_answer(self) -> None:
        if self.unanswered:
            raise SchedulerError(
                f"cannot tell which jobs are alive ({self.unanswered}). Try again later; or, if this folder has "
                "left its cluster for good, delete its `jobs` folder"
            )


def take_survey(ledger: Ledger, cells: Iterable[Cell], *, ask_all: bool = False) -> Survey:
    """The scheduler is asked only about claims with unfinished cells, unless `ask_all`."""
    folder = ledger.folder
    claims = {claim.number: claim for claim in ledger.claims()}
    whole = {cell: is_whole_parquet(path) for cell, path in folder.listing("results")}
    last = {
        name: (number, task)
        for number, claim in claims.items()
        for task, names in enumerate(claim.tasks)
        for name in names
    }
    states: dict[Cell, State] = {cell: "done" if whole.get(cell) else "missing" for cell in cells}
    owners = {cell: last[str(cell)] for cell, state in states.items() if state != "done" and str(cell) in last}
    numbers = claims.keys() if ask_all else {number for number, _ in owners.values()}
    tasks, unanswered = _task_states(ledger, [claims[number] for number in numbers])
    notes = {
        (number, task): ledger.notes(claim, task)
        for number, claim in claims.items()
        for task in range(len(claim.tasks))
    }

    # Read after the scheduler's answer, or a cell that ended just before it would seem abandoned.
    finished = {cell for cell, path in folder.listing("results") if not whole.get(cell) and is_whole_parquet(path)}
    failures = {cell: failure for cell, _ in folder.listing("failures") if (failure := read_failure(folder, cell))}
    for cell in [cell for cell, state in states.items() if state != "done"]:
        owner = owners.get(cell, (0, 0))
        task = tasks.get(owner, TaskState("ended")).state
        if cell in finished:
            states[cell] = "done"
        elif task != "ended" and not (cell in failures and failures[cell].claim == owner[0]):
            states[cell] = "running" if task == "running" and str(cell) in notes[owner].running else "queued"
        elif cell in failures or cell in whole:
            states[cell] = "failed"
            failures.setdefault(cell, Failure("its results file is cut short", 0, folder.path("results", cell)))
    failures = {cell: failure for cell, failure in failures.items() if states.get(cell) == "failed"}
    return Survey(states, failures, claims, owners, tasks, notes, unanswered)


def _task_states(ledger: Ledger, claims: list[Claim]) -> tuple[TaskStates, str | None]:
    found: TaskStates = {}
    to_ask: dict[str, list[Claim]] = {}
    for claim in claims:
        if claim.site is None:
            if not ledger.notes(claim, 0).ended and ledger.owner_is_alive(claim):
                found[claim.number, 0] = TaskState("running")
        elif ledger.job(claim) is None and ledger.owner_is_alive(claim):
            found |= _all_queued(claim, "being submitted")
        else:
            to_ask.setdefault(claim.site["scheduler"], []).append(claim)
    unanswered = None
    for name, theirs in to_ask.items():
        try:
            found |= SCHEDULERS[name].states(ledger, theirs)
        except SchedulerError as error:
            unanswered = str(error)
            for claim in theirs:
                found |= _all_queued(claim, "unknown")
    return found, unanswered


def _all_queued(claim: Claim, reason: str) -> TaskStates:
    return {(claim.number, task): TaskState("queued", reason) for task in range(len(claim.tasks))}
