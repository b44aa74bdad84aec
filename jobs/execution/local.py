"""`onmar run`: the unfinished cells, on this machine."""

import socket

import psutil
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ...pipeline.common.formatting import count, duration, some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.preparation import prepare_experiment
from ..state.cell_states import take_survey
from ..state.ledger import Claim, Ledger
from ..work.shard import due_shards
from .events import Advanced, Event, Failed, Stopped, Warned
from .pool import stop_signals
from .task import Task, timesteps_of


def run_here(ledger: Ledger, manifest: Manifest, workers: int) -> bool:
    """False if a cell failed. Raises KeyboardInterrupt after a signal, once the cells under way are saved."""
    cells = manifest.experiment.cells()
    unfinished = take_survey(ledger, cells).having("failed", "missing")
    succeeded = True
    if shards := due_shards(manifest, unfinished):
        succeeded = _run(ledger, manifest, shards, workers, "shard")
        prepare_experiment(manifest.experiment, manifest.prepared)  # Lists the clips that broke off in mid-decoding.
        if waiting := {shard.pair for shard in due_shards(manifest, unfinished)}:
            MESSAGES.print(f"left for a later run, for lack of features: {some(sorted(waiting))}")
            cells = [cell for cell in cells if cell.pair not in waiting]
    return _run(ledger, manifest, cells, workers, "cell") and succeeded


def _run(ledger: Ledger, manifest: Manifest, wanted: list[Cell], workers: int, noun: str) -> bool:
    while True:
        survey = take_survey(ledger, wanted)
        survey.require_answer()
        cells = survey.having("failed", "missing")
        claim = Claim(survey.next_number, [[str(cell) for cell in cells]])
        if not cells or ledger.add(claim):
            break
    elsewhere = len(survey.having("running", "queued"))
    MESSAGES.print(
        count(len(cells), noun)
        + (f" to run, {len(survey.having('done')):,} done already" if noun == "cell" else " of features to extract")
        + (f", {elsewhere:,} in the hands of other jobs" if elsewhere else "")
    )
    if not cells:
        return True
    task = Task(ledger, claim, 0, f"{socket.gethostname()}, onmar run")
    with stop_signals() as signals, _Bar(cells, manifest, noun) as bar:
        try:
            task.run(workers, psutil.virtual_memory().available, signals, bar.show)
        finally:
            task.end()
    if signals:
        MESSAGES.print("stopped; the same command goes on from here")
        raise KeyboardInterrupt
    return not any(isinstance(outcome, Failed) for outcome in task.outcomes.values())


class _Bar(Progress):
    """Counts timesteps, so that it moves during long cells too."""

    def __init__(self, cells: list[Cell], manifest: Manifest, noun: str) -> None:
        columns = (
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
        )
        super().__init__(*columns, console=MESSAGES, refresh_per_second=2, speed_estimate_period=3600)
        self._left = {cell: timesteps_of(cell, manifest) for cell in cells}
        self._whole, self._ended, self._noun = dict(self._left), 0, noun
        self._bar = self.add_task(f"0/{len(cells)} {noun}s", total=sum(self._left.values()))

    def show(self, cell: Cell, event: Event) -> None:
        if isinstance(event, Warned):
            MESSAGES.print(f"warning: {cell}: {event.message}", style="yellow")
            return
        if isinstance(event, Failed):
            MESSAGES.print(f"failed: {cell}: {event.cause}", style="red")
        if isinstance(event, Stopped):
            return
        left = self._whole[cell] - event.timesteps if isinstance(event, Advanced) else 0
        self._ended += not isinstance(event, Advanced)
        self.update(
            self._bar, advance=self._left[cell] - left, description=f"{self._ended}/{len(self._whole)} {self._noun}s"
        )
        self._left[cell] = left
        if not MESSAGES.is_terminal and not isinstance(event, Advanced):  # A log file shows no bar.
            remaining = self.tasks[0].time_remaining
            MESSAGES.print(self.tasks[0].description + (f", about {duration(remaining)} left" if remaining else ""))
