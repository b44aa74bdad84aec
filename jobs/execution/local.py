"""`onmar run`: the unfinished work, on this machine."""

import socket
import time
from collections.abc import Callable

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, duration, some
from ...pipeline.common.resources import available_memory
from ...pipeline.common.terminal import MESSAGES
from ..schedulers.base import Allocation
from ..state.cell_states import take_survey
from ..state.ledger import Claim, Ledger
from ..state.spending import cap_reached
from ..work.base import Work
from ..work.workloads import Workload
from .events import Advanced, Event, Failed, Finished, Warned
from .processes import stop_signals
from .task import Task


def run_here(
    ledger: Ledger,
    workload: Workload,
    workers: int,
    check_data: Callable[[], object] = lambda: None,
    *,
    only_new: bool = False,
) -> bool:
    """False if any work failed or was left, but for the cap. After a signal it saves, and raises KeyboardInterrupt.

    `check_data` is called after the work that had to come first, which may have found faults in the data. With
    `only_new`, work that has failed is not tried again.
    """
    work = workload.work()
    if cap_reached(ledger, workload.core_hours):
        return True
    survey = take_survey(ledger, work)
    if only_new:
        work = [each for each in work if each not in survey.failures]
    unfinished = survey.having("failed", "missing")
    succeeded = True
    first = workload.needed_first(unfinished)
    if first:
        succeeded = _run(ledger, workload, first, workers)
        check_data()
        examples = {each.group: each for each in unfinished}
        waiting = {group for group, example in examples.items() if workload.needed_first([example])}
        if waiting:
            MESSAGES.print(f"left for a later run, for lack of features: {some(sorted(waiting))}")
            work = [each for each in work if each.group not in waiting]
            succeeded = False
    return bool(work) and _run(ledger, workload, work, workers) and succeeded


def _run(ledger: Ledger, workload: Workload, wanted: list[Work], workers: int) -> bool:
    noun = wanted[0].noun
    while True:
        survey = take_survey(ledger, wanted)
        survey.require_answer()
        work = survey.having("failed", "missing")
        claim = Claim(survey.next_number, [[each.name for each in work]], root=str(ledger.folder.root))
        if not work or ledger.add(claim):
            break
    plan = f"{count(len(work), noun)} to run, {len(survey.having('done')):,} done already"
    elsewhere = len(survey.having("running", "queued"))
    MESSAGES.print(f"{plan}, {elsewhere:,} in the hands of other jobs" if elsewhere else plan)
    if not work:
        return True
    task = Task(ledger, workload, claim, 0, f"{socket.gethostname()}, onmar run", Allocation(workers, time.time()))
    with stop_signals() as signals, _Bar(work, noun) as bar:
        try:
            task.run(workers, available_memory(), signals, bar.show)
        finally:
            task.end()
    if signals:
        MESSAGES.print("stopped; the same command goes on from here")
        raise KeyboardInterrupt
    if not task.anchor.holds():
        raise InputError(f"{ledger.folder.root} has been moved; run again, with its new place as --out")
    left = [each.name for each in task.left()]
    if left:
        MESSAGES.print(f"{count(len(left), noun)} did not finish: {some(left)}. The same command goes on from here.")
    return not (left or task.failed())


class _Bar(Progress):
    """Counts steps, so that it moves during long cells too."""

    def __init__(self, work: list[Work], noun: str) -> None:
        columns = (
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
        )
        super().__init__(*columns, console=MESSAGES, refresh_per_second=2, speed_estimate_period=3600)
        self._steps_left = {each: each.steps for each in work}
        self._ended = 0
        self._noun = noun
        self._causes: set[str] = set()
        self._bar = self.add_task(self._description(), total=sum(self._steps_left.values()))

    def show(self, work: Work, event: Event) -> None:
        if isinstance(event, Warned):
            MESSAGES.print(f"warning: {work.name}: {event.message}", style="yellow")
        elif isinstance(event, Advanced):
            self._move(work, work.steps - event.steps)
        elif isinstance(event, Finished | Failed):
            if isinstance(event, Failed) and event.cause not in self._causes:  # The summary counts the repeats.
                self._causes.add(event.cause)
                MESSAGES.print(f"failed: {work.name}: {event.cause}", style="red")
            self._ended += 1
            self._move(work, 0)
            if not MESSAGES.is_terminal:  # A log file shows no bar.
                remaining = self.tasks[0].time_remaining
                left = f", about {duration(remaining)} left" if remaining else ""
                MESSAGES.print(self._description() + left)

    def _move(self, work: Work, steps_left: int) -> None:
        self.update(self._bar, advance=self._steps_left[work] - steps_left, description=self._description())
        self._steps_left[work] = steps_left

    def _description(self) -> str:
        return f"{self._ended}/{len(self._steps_left)} {self._noun}s"
