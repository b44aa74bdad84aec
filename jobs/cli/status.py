"""A folder's status, for people."""

from dataclasses import astuple

from ...pipeline.common.formatting import count, duration, hours_text
from ...pipeline.common.terminal import OUTPUT, print_table
from ..planning.status import Status
from ..state.cell_states import STATES

_SHOWN = 5


def print_status(status: Status) -> None:
    rows = [astuple(pair) for pair in status.pairs]
    if len(rows) > 1:
        rows.append(("all", "", status.done, status.running, status.queued, status.failed, status.missing))
    print_table(["application", "dataset", *STATES], rows)
    if status.preparation in ("running", "queued"):
        OUTPUT.print(f"\nThe job that prepares the data is {status.preparation}. It will then submit the cells.")
    if status.shards_left:
        shards = ", ".join(f"{number:,} {state}" for state, number in status.shards_left.items())
        OUTPUT.print(f"\nShards of features that cells are waiting for: {shards}.")
    if status.scheduler_error:
        OUTPUT.print(f"\nThe scheduler could not be asked, so its cells count as queued: {status.scheduler_error}")
    else:
        _print_time_left(status)
        for reason, tasks in status.waiting.items():
            OUTPUT.print(f"{count(tasks, 'task')} waiting: {reason}")
    _print_spending(status)
    _print_stops(status)
    print_failures(status)
    ends = [
        f"job {end.job} task {end.task}, {end.reason}, {end.cells:,} left unfinished: {end.log}"
        for end in status.ended_early
    ]
    _print_some("Tasks that ended early", ends)
    _print_some("Warnings", status.warnings)
    if status.cap_reached:
        OUTPUT.print(f"\n{status.cap_reached}")
    elif status.failed or status.missing:
        OUTPUT.print(
            f"\n`onmar resume` or `onmar run` takes up the {status.failed + status.missing:,} failed or missing."
        )


def _print_time_left(status: Status) -> None:
    if status.seconds_left is None:
        return
    scope = " until the next look" if status.awaiting_a_look else ""
    text = f"\nAbout {duration(status.seconds_left)} left{scope}, not counting time in the queue."
    if status.seconds_left_at_this_pace:
        slower = duration(status.seconds_left_at_this_pace)
        text += f" If no more tasks run at a time than now, it will take {slower} or more."
    OUTPUT.print(text)


def _print_spending(status: Status) -> None:
    text = f"\nCore-hours: {hours_text(status.core_hours_spent)} spent"
    if status.core_hours_expected is not None and status.core_hours_expected > status.core_hours_spent:
        most = "at most " if status.awaiting_a_look else ""
        text += f", {most}about {hours_text(status.core_hours_expected)} expected in all"
    OUTPUT.print(text + ("." if status.core_hours is None else f". The cap is {status.core_hours:,g}."))


def _print_stops(status: Status) -> None:
    if status.stopped:
        OUTPUT.print(f"Stopping early has saved {count(status.stopped, 'cell')}.")
    if not status.awaiting_a_look:
        return
    text = f"Up to {count(status.awaiting_a_look, 'more cell')} may follow, after a look at the scores."
    if status.look in ("running", "queued"):
        text += f" The job that looks is {status.look}."
    elif not (status.running or status.cap_reached or status.preparation in ("running", "queued")):
        text += " Use `onmar resume` or `onmar run` for that."
    OUTPUT.print(text)


def print_failures(status: Status) -> None:
    for group in status.failures:
        heading = f"{count(len(group.cells), group.noun)} failed: {group.cause}"
        if any(failed.cause != group.cause for failed in group.cells):
            heading += " (or the same with other numbers)"
        _print_some(heading, list(dict.fromkeys(failed.log for failed in group.cells)))


def _print_some(heading: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _SHOWN:,} more (status --json lists all)"] if len(lines) > _SHOWN else []
        OUTPUT.print("\n  ".join([f"\n{heading}", *lines[:_SHOWN], *more]))
