"""`onmar status`: a survey, as JSON or for people."""

from collections import Counter, defaultdict
from contextlib import suppress
from statistics import mean
from typing import Any

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, duration
from ...pipeline.common.terminal import OUTPUT, print_table
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.manifest import Manifest
from ..planning.packing import Packer
from ..schedulers import SCHEDULERS
from ..schedulers.base import TaskState
from ..schedulers.sites import Site
from ..state.cell_states import STATES, Survey, TaskId, take_survey
from ..state.ledger import Ledger, kind_of
from ..work.shard import due_shards

_SHOWN = 5


def summarise(ledger: Ledger, manifest: Manifest) -> dict[str, Any]:
    survey, shards = take_survey(ledger, manifest.experiment.cells()), None
    with suppress(InputError):  # The cache has gone, which `resume` puts right.
        if due := due_shards(manifest, survey.having("running", "queued", "failed", "missing")):
            shards = take_survey(ledger, due)
    pairs: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for cell, state in survey.cells.items():
        pairs[cell.application, cell.dataset][state] += 1
    causes = defaultdict(list)
    for cell, failure in ((shards.failures if shards else {}) | survey.failures).items():
        causes[failure.cause].append({"cell": str(cell), "log": str(failure.log)})
    return {
        "cells": len(survey.cells),
        **{state: sum(counts[state] for counts in pairs.values()) for state in STATES},
        "shards_left": dict(Counter(shards.cells.values())) if shards else {},
        "seconds_left": _seconds_left(survey) + (_seconds_left(shards) if shards else 0) or None,
        "pairs": [
            {"application": application, "dataset": dataset, **{state: counts[state] for state in STATES}}
            for (application, dataset), counts in pairs.items()
        ],
        "failures": [
            {"cause": cause, "cells": cells} for cause, cells in sorted(causes.items(), key=lambda item: -len(item[1]))
        ],
        "ended_early": _ended_early(ledger, survey),
        "waiting": dict(
            Counter(task.reason for task in survey.tasks.values() if task.state == "queued" and task.reason)
        ),
        "warnings": [warning for notes in survey.notes.values() for warning in notes.warnings],
        "scheduler_error": survey.unanswered,
    }


def _by_task(survey: Survey, cells: list[Cell]) -> dict[TaskId, list[Cell]]:
    tasks = defaultdict(list)
    for cell in cells:
        if cell in survey.owners:
            tasks[survey.owners[cell]].append(cell)
    return tasks


def _seconds_left(survey: Survey) -> float:
    """Until the longest live task ends, if those in the queue started now."""
    seconds, memory = survey.costs()
    tasks = _by_task(survey, survey.having("running", "queued"))
    if not tasks or not seconds:
        return 0
    typical, lengths = mean(seconds.values()), []
    for task, cells in tasks.items():
        running, site = survey.notes[task].running, survey.claims[task[0]].site
        left = [seconds.get(kind_of(cell), typical) * (1 - running.get(str(cell), 0)) for cell in cells]
        lanes = max(1, len(running))
        if site and not running:
            lanes = min(map(Packer(Site.model_validate(site), seconds, memory).at_once, cells))
        lengths.append(max(sum(left) / lanes, *left))
    return max(lengths)


def _ended_early(ledger: Ledger, survey: Survey) -> list[dict[str, Any]]:
    """Tasks that left cells behind without saying why."""
    found, obituaries = [], {}
    for (number, task), cells in _by_task(survey, survey.having("missing")).items():
        claim = survey.claims[number]
        if claim.site is None or not (job := ledger.job(claim)):
            continue
        scheduler = SCHEDULERS[claim.site["scheduler"]]
        reason = survey.tasks.get((number, task), TaskState("ended")).reason
        if not reason:
            if number not in obituaries:
                obituaries[number] = scheduler.obituaries(claim, job)
            reason = obituaries[number].get(task, "no longer known to the scheduler")
        found.append(
            {
                "job": job,
                "task": task,
                "reason": reason,
                "cells": len(cells),
                "log": str(scheduler.log(ledger, claim, task)),
            }
        )
    return found


def print_status(status: dict[str, Any]) -> None:
    rows = [[pair["application"], pair["dataset"], *(pair[state] for state in STATES)] for pair in status["pairs"]]
    total = [["all", "", *(status[state] for state in STATES)]] if len(rows) > 1 else []
    print_table(["application", "dataset", *STATES], rows + total)
    if status["shards_left"]:
        shards = ", ".join(f"{number:,} {state}" for state, number in status["shards_left"].items())
        OUTPUT.print(f"\nShards of features that cells are waiting for: {shards}.")
    if status["scheduler_error"]:
        OUTPUT.print(f"\nThe scheduler could not be asked, so its cells count as queued: {status['scheduler_error']}")
    elif status["seconds_left"] is not None:
        OUTPUT.print(f"\nAbout {duration(status['seconds_left'])} left, not counting time in the queue.")
        for reason, tasks in status["waiting"].items():
            OUTPUT.print(f"{count(tasks, 'task')} waiting: {reason}")
    print_failures(status)
    _print_some(
        "Tasks that ended early",
        [
            f"job {task['job']} task {task['task']}, {task['reason']}, "
            f"{count(task['cells'], 'cell')} left: {task['log']}"
            for task in status["ended_early"]
        ],
    )
    _print_some("Warnings", status["warnings"])
    if status["failed"] or status["missing"]:
        OUTPUT.print(
            f"\n`onmar resume` or `onmar run` takes up the {status['failed'] + status['missing']:,} failed or missing."
        )


def print_failures(status: dict[str, Any]) -> None:
    for failure in status["failures"]:
        _print_some(
            f"{count(len(failure['cells']), 'cell')} failed: {failure['cause']}",
            [cell["log"] for cell in failure["cells"]],
        )


def _print_some(heading: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _SHOWN:,} more (status --json lists all)"] if len(lines) > _SHOWN else []
        OUTPUT.print("\n  ".join([f"\n{heading}", *lines[:_SHOWN], *more]))
