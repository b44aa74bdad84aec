"""`onmar status`: a survey, summed up. The records' fields are the keys of `status --json`."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean

from ...pipeline.common.errors import InputError
from ...pipeline.storage.stops import read_stops
from ..schedulers import SCHEDULERS
from ..schedulers.base import TaskId
from ..schedulers.sites import Site
from ..state.cell_states import STATES, State, Survey, endings, take_survey
from ..state.ledger import Ledger
from ..state.spending import cap_reached, core_hours_spent
from ..work.base import Work
from ..work.workloads import Grid, Workload, open_workload
from .packing import Packer

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0  # Seconds.
# A number that stands by itself, unlike the one in "resnet50".
_NUMBER = re.compile(r"(?<![\w.])-?(?:0x[0-9a-f]+|\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)", re.IGNORECASE)


@dataclass(frozen=True)
class PairStatus:
    application: str
    dataset: str
    done: int
    running: int
    queued: int
    failed: int
    missing: int


@dataclass(frozen=True)
class FailedWork:
    cell: str
    log: str
    cause: str


@dataclass(frozen=True)
class Failures:
    """Those whose causes differ only in numbers."""

    cause: str  # The first one's.
    cells: list[FailedWork]
    noun: str


@dataclass(frozen=True)
class EarlyEnd:
    """A task that left work behind without saying why."""

    job: str
    task: int
    reason: str
    cells: int
    log: str


@dataclass(frozen=True)
class Status:
    cells: int
    done: int
    running: int
    queued: int
    failed: int
    missing: int
    preparation: State | None
    shards_left: dict[State, int]
    seconds_left: float | None  # If the tasks in the queue started now.
    seconds_left_at_this_pace: float | None  # If no more tasks run at a time than now. None if hardly slower.
    pairs: list[PairStatus]
    failures: list[Failures]
    ended_early: list[EarlyEnd]
    waiting: dict[str, int]  # Tasks, by the scheduler's reason.
    warnings: list[str]
    scheduler_error: str | None
    core_hours_spent: float
    core_hours_expected: float | None  # In all, if every cell that may still be needed runs.
    core_hours: float | None  # The cap.
    cap_reached: str | None  # A message.
    stopped: int  # Cells that `stop_when_decided` has found needless. These and the next are not among `cells`.
    awaiting_a_look: int
    look: State | None  # Of the job that decides on those.


def status_of(ledger: Ledger, workload: Workload) -> Status:
    survey = take_survey(ledger, workload.work())
    preparation = workload.preparation()
    first = [preparation] if preparation else []
    if not preparation:
        with suppress(InputError):  # The cache has gone, which `resume` puts right.
            first = workload.needed_first(survey.having("running", "queued", "failed", "missing"))
    surveys = [take_survey(ledger, first), survey] if first else [survey]
    earlier = surveys[0].states if first else {}
    states = survey.states
    if preparation and earlier[preparation] in ("running", "queued"):  # That job will submit them.
        states = {work: "queued" if state in ("failed", "missing") else state for work, state in states.items()}
    counts = Counter(states.values())
    tasks = {task: state for each in surveys for task, state in each.tasks.items()}
    stuck = [warning for each in surveys for warning in each.stuck()]
    noted = [warning for notes in survey.notes.values() for warning in notes.warnings]
    look = workload.look()
    looking = take_survey(ledger, [look]) if look else None
    stopped, later = _closed_cells(workload)
    spent = core_hours_spent(ledger)
    left = _core_hours_left(surveys, later)
    lengths = [] if preparation or stuck else [_task_lengths(each) for each in surveys]
    soonest = sum(max(stage, default=0) for stage in lengths)
    at_this_pace = _at_the_pace_of(sum(task.state == "running" for task in tasks.values()), lengths)
    return Status(
        cells=len(states),
        done=counts["done"],
        running=counts["running"],
        queued=counts["queued"],
        failed=counts["failed"],
        missing=counts["missing"],
        preparation=earlier[preparation] if preparation else None,
        shards_left={} if preparation else dict(Counter(earlier.values())),
        seconds_left=soonest or None,
        seconds_left_at_this_pace=at_this_pace if at_this_pace > 1.1 * soonest else None,
        pairs=_pairs(states),
        failures=_failures([*surveys, looking] if looking else surveys),
        ended_early=[end for each in surveys for end in _ended_early(ledger, each)],
        waiting=dict(Counter(task.reason for task in tasks.values() if task.state == "queued" and task.reason)),
        warnings=[*stuck, *_moves(ledger, survey), *_refused_helpers(ledger, workload, survey), *noted],
        scheduler_error=next((each.unanswered for each in surveys if each.unanswered), None),
        core_hours_spent=spent,
        core_hours_expected=None if left is None else spent + left,
        core_hours=workload.core_hours,
        cap_reached=cap_reached(ledger, workload.core_hours) if counts["done"] < len(states) + len(later) else None,
        stopped=len(stopped),
        awaiting_a_look=len(later),
        look=looking.states[look] if look and looking else None,
    )


def _closed_cells(workload: Workload) -> tuple[list[Work], list[Work]]:
    """Those that were stopped, and those that await a look."""
    if not (isinstance(workload, Grid) and workload.manifest.experiment.stop_when_decided):
        return [], []
    stops = read_stops(workload.folder, workload.manifest.experiment)
    return workload.cells(stops.is_stopped), workload.cells(stops.awaits_a_look)


def _core_hours_left(surveys: list[Survey], later: list[Work]) -> float | None:
    """None while some kind of work is neither estimated nor timed. Memory may keep some of a task's cores idle."""
    survey = surveys[-1]
    seconds, memory = survey.costs()
    progress = {name: share for notes in survey.notes.values() for name, share in notes.running.items()}
    work = [*later, *(each for one in surveys for each in one.having("running", "queued", "failed", "missing"))]
    if any(each.kind not in seconds for each in work):
        return None
    sites = [claim.site for claim in survey.claims.values() if claim.site]
    packer = Packer(Site.model_validate(sites[-1]), seconds, memory) if sites else None
    examples = {each.group: each for each in work}
    cores = {group: packer.site.cores / packer.at_once(each) if packer else 1 for group, each in examples.items()}
    return sum(seconds[each.kind] * cores[each.group] * (1 - progress.get(each.name, 0)) for each in work) / 3600


def statuses(ledger: Ledger) -> Iterator[Status]:
    """One after another, until nothing is running or queued. The pauses grow, to spare a scheduler that many share."""
    pause = _FIRST_PAUSE
    while True:
        status = status_of(ledger, open_workload(ledger.folder))
        yield status
        states = {status.preparation, status.look, *status.shards_left}
        if not (status.running or status.queued or states & {"running", "queued"}):
            return
        time.sleep(pause)
        pause = min(1.5 * pause, _LONGEST_PAUSE)


def _pairs(states: dict[Work, State]) -> list[PairStatus]:
    pairs: dict[tuple[str, str], Counter[State]] = defaultdict(Counter)
    for work, state in states.items():
        application, dataset, *_ = work.group.split("/")
        pairs[application, dataset][state] += 1
    return [PairStatus(*pair, *(counts[state] for state in STATES)) for pair, counts in pairs.items()]


def _failures(surveys: list[Survey]) -> list[Failures]:
    alike: dict[tuple[str, str], list[FailedWork]] = defaultdict(list)
    for survey in surveys:
        for work, failure in survey.failures.items():
            pattern = _NUMBER.sub("0", failure.cause)
            alike[work.noun, pattern].append(FailedWork(work.name, str(failure.log), failure.cause))
    groups = [Failures(failed[0].cause, failed, noun) for (noun, _), failed in alike.items()]
    return sorted(groups, key=lambda group: -len(group.cells))


def _moves(ledger: Ledger, survey: Survey) -> list[str]:
    """Only until the next claim, which is made in the folder's new place."""
    last = survey.claims[max(survey.claims)] if survey.claims else None
    if not (last and last.site and survey.having("missing")):
        return []
    whereabouts = ledger.whereabouts(last)
    if whereabouts == "moved":
        return [f"This folder was moved from {last.root}, and its jobs cannot follow it. `onmar resume` replaces them."]
    if whereabouts == "copied":
        return [f"This folder is a copy of {last.root}. Any jobs in the queue work for that folder, not for this one."]
    return []


def _refused_helpers(ledger: Ledger, workload: Workload, survey: Survey) -> list[str]:
    """Until their work is done, or is claimed again."""
    last = {claim.tasks[0][0]: claim for claim in survey.claims.values() if list(map(len, claim.tasks)) == [1]}
    warnings = []
    for name, claim in last.items():
        warning = ledger.refusal(claim)
        work = workload.named(name) if warning else None
        if work and not work.is_done():
            warnings.append(warning)
    return warnings


def _by_task(survey: Survey, work: list[Work]) -> dict[TaskId, list[Work]]:
    tasks = defaultdict(list)
    for each in work:
        if each in survey.owners:
            tasks[survey.owners[each]].append(each)
    return tasks


def _task_lengths(survey: Survey) -> list[float]:
    """The seconds that each live task still has to run."""
    seconds, memory = survey.costs()
    tasks = _by_task(survey, survey.having("running", "queued"))
    if not seconds:
        return []
    typical = mean(seconds.values())
    lengths = []
    for task, work in tasks.items():
        running = survey.notes[task].running
        site = survey.claims[task[0]].site
        left = [seconds.get(each.kind, typical) * (1 - running.get(each.name, 0)) for each in work]
        lanes = max(1, len(running))
        if site and not running:
            lanes = min(map(Packer(Site.model_validate(site), seconds, memory).at_once, work))
        lengths.append(max(sum(left) / lanes, *left))
    return lengths


def _at_the_pace_of(running: int, lengths: list[list[float]]) -> float:
    """The seconds that the stages take one after another, with so many tasks at a time. 0 if none is running."""
    return sum(max([sum(stage) / running, *stage]) for stage in lengths) if running else 0


def _ended_early(ledger: Ledger, survey: Survey) -> list[EarlyEnd]:
    by_claim: dict[int, dict[int, int]] = defaultdict(dict)
    for (number, task), work in _by_task(survey, survey.having("missing")).items():
        if survey.notes[number, task].closed != "cap":
            by_claim[number][task] = len(work)
    found = []
    for number, left in by_claim.items():
        if survey.claims[number].site is None or not ledger.job_id(number):
            continue
        job = ledger.job(survey.claims[number])
        scheduler = SCHEDULERS[job.site.scheduler]
        reasons = endings(survey, ledger, job, left)
        for task, cells in left.items():
            reason = reasons[task] or "no longer known to the scheduler"
            found.append(EarlyEnd(job.id, task, reason, cells, str(scheduler.log(job, task))))
    return found
