"""Where each piece of work stands. It is done when its marker is there, and alive when its task is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...pipeline.common.formatting import count
from ..schedulers import SCHEDULERS
from ..schedulers.base import Job, SchedulerError, TaskId, TaskState, TaskStates
from ..work.base import Listing, Work
from .failures import Failure, failure_path, failure_to_start, read_failure
from .ledger import Claim, Ledger, Notes
from .takers import Takers

State = Literal["done", "running", "queued", "failed", "missing"]
STATES: tuple[State, ...] = ("done", "running", "queued", "failed", "missing")
_ENDED = TaskState("ended")


@dataclass(frozen=True)
class Survey:
    states: dict[Work, State]
    failures: dict[Work, Failure]
    claims: dict[int, Claim]
    next_number: int
    owners: dict[Work, TaskId]  # Of the unfinished work that was ever claimed in this folder.
    tasks: TaskStates
    notes: dict[TaskId, Notes]
    unanswered: str | None  # Why the scheduler could not be asked. Its tasks then count as queued.

    def having(self, *states: State) -> list[Work]:
        return [work for work, state in self.states.items() if state in states]

    def alive(self) -> list[TaskId]:
        return [task for task, found in self.tasks.items() if found.state != "ended"]

    def alive_claims(self) -> list[Claim]:
        return [self.claims[number] for number in sorted({number for number, _ in self.alive()})]

    def stuck(self) -> list[str]:
        """A warning for each reason for which the scheduler will never start a task."""
        reasons = Counter(task.reason for task in self.tasks.values() if task.stuck)
        return [
            f"The scheduler cannot start {count(tasks, 'task')} ({reason}). "
            "Use `onmar cancel`, correct the site file, and use `onmar resume --site`."
            for reason, tasks in reasons.items()
        ]

    def costs(self) -> tuple[dict[str, float], dict[str, int]]:
        """Seconds by kind and memory by group: as measured where work has run, else as estimated."""
        seconds = {kind: value for claim in self.claims.values() for kind, value in claim.seconds.items()}
        memory = {group: value for claim in self.claims.values() for group, value in claim.memory.items()}
        finished: dict[str, int] = defaultdict(int)
        spent: dict[str, float] = defaultdict(float)
        for notes in self.notes.values():
            memory |= {group: max(peak, memory.get(group, 0)) for group, peak in notes.memory.items()}
            for kind, (number, theirs) in notes.finished.items():
                finished[kind] += number
                spent[kind] += theirs
        return seconds | {kind: spent[kind] / finished[kind] for kind in finished}, memory

    def require_answer(self) -> None:
        if self.unanswered:
            raise SchedulerError(
                f"cannot tell which jobs are alive ({self.unanswered}). Try again later; or, if this folder has "
                "left its cluster for good, delete its `jobs` folder"
            )


def take_survey(ledger: Ledger, work: Iterable[Work]) -> Survey:
    """The scheduler is asked only about claims with unfinished work, and never about those of another folder."""
    last_home = ledger.last_home()  # Before the claims are read, or one that is made in between would be passed over.
    claims = {claim.number: claim for claim in ledger.claims()}
    own = [claim for claim in claims.values() if ledger.whereabouts(claim) == "here"]
    last = {name: (claim.number, task) for claim in own for task, names in enumerate(claim.tasks) for name in names}
    exists = Listing()
    states: dict[Work, State] = {each: "done" if each.is_done(exists) else "missing" for each in work}
    unfinished = [each for each, state in states.items() if state != "done"]
    owners = {each: last[each.name] for each in unfinished if each.name in last}
    asked = sorted({number for number, _ in owners.values()})
    tasks, unanswered = task_states(ledger, [claims[number] for number in asked])
    notes = {
        (number, task): ledger.notes(claim, task)
        for number, claim in claims.items()
        for task in range(len(claim.tasks))
    }
    survey = Survey(states, {}, claims, max([last_home, *claims]) + 1, owners, tasks, notes, unanswered)
    _follow_takers(survey, ledger)
    _place(survey, ledger, unfinished)
    return survey


def _follow_takers(survey: Survey, ledger: Ledger) -> None:
    """A cell belongs to the task that took it. Until then, any task of its array that still takes cells will do."""
    exists = Listing()
    takers = {number: Takers(ledger, claim) for number, claim in survey.claims.items()}
    takers = {number: each for number, each in takers.items() if each.folder.exists()}
    alive = set(survey.alive())
    taking = {task for task in alive if not survey.notes[task].closed}
    heirs = {task[0]: task for task in sorted(taking)}
    for work, listed in list(survey.owners.items()):
        number = listed[0]
        if number not in takers or work.round is None:
            continue
        taker = takers[number].of(work.family, exists)
        if taker is not None and (number, taker) in survey.notes:
            survey.owners[work] = number, taker
        elif listed not in taking and number in heirs:
            survey.owners[work] = heirs[number]
        elif listed in alive - taking:
            del survey.owners[work]


def _place(survey: Survey, ledger: Ledger, unfinished: list[Work]) -> None:
    """Files are read again after the scheduler's answer, or work that ended just before it would seem abandoned."""
    exists = Listing()
    false_starts = _false_starts(survey, ledger)
    for work in unfinished:
        if work.is_done(exists):
            survey.states[work] = "done"
            continue
        failure = read_failure(ledger.folder, work) if exists(failure_path(ledger.folder, work)) else None
        owner = survey.owners.get(work)
        if owner and not (failure and failure.claim == survey.claims[owner[0]].label):
            task = survey.tasks.get(owner, _ENDED).state
            if task != "ended":
                is_running = task == "running" and work.name in survey.notes[owner].running
                survey.states[work] = "running" if is_running else "queued"
                continue
            failure = false_starts.get(owner) or failure
        damaged = work.damaged_marker(exists)
        if damaged and not failure:
            failure = Failure("its results file is cut short", "", damaged)
        if failure:
            survey.states[work] = "failed"
            survey.failures[work] = failure


def _false_starts(survey: Survey, ledger: Ledger) -> dict[TaskId, Failure | None]:
    """The tasks that ended before onmar had started in them."""
    silent = defaultdict(list)
    for number, task in set(survey.owners.values()):
        claim, state = survey.claims[number], survey.tasks.get((number, task), _ENDED)
        if claim.site is not None and state.state == "ended" and not ledger.has_started(claim, task):
            silent[number].append(task)
    found = {}
    for number, tasks in silent.items():
        claim = survey.claims[number]
        if ledger.job_id(number):
            job = ledger.job(claim)
            for task, ending in endings(survey, ledger, job, tasks).items():
                found[number, task] = failure_to_start(claim, SCHEDULERS[job.site.scheduler].log(job, task), ending)
    return found


def endings(survey: Survey, ledger: Ledger, job: Job, tasks: Iterable[int]) -> dict[int, str]:
    """How those tasks ended. The text is empty where nobody knows."""
    cancelled = ledger.cancelled(survey.claims[job.number])
    found = {}
    for task in tasks:
        if survey.notes[job.number, task].out_of_time:
            found[task] = "stopped for its time limit"
        else:
            found[task] = "CANCELLED" if task in cancelled else survey.tasks.get((job.number, task), _ENDED).reason
    obituaries = {} if all(found.values()) else SCHEDULERS[job.site.scheduler].obituaries(job)
    return {task: ending or obituaries.get(task, "") for task, ending in found.items()}


def task_states(ledger: Ledger, claims: Iterable[Claim]) -> tuple[TaskStates, str | None]:
    """With the reason, if a scheduler could not be asked."""
    found: TaskStates = {}
    to_ask: dict[str, list[Job]] = defaultdict(list)
    for claim in claims:
        if claim.site is None:
            if not ledger.notes(claim, 0).ended and ledger.owner_is_alive(claim):
                found[claim.number, 0] = TaskState("running")
        elif ledger.job_id(claim.number) is None and ledger.owner_is_alive(claim):
            found |= _all_queued(ledger.job(claim), "being submitted")
        else:
            job = ledger.job(claim)
            to_ask[job.site.scheduler].append(job)
    unanswered = None
    for name, jobs in to_ask.items():
        try:
            found |= SCHEDULERS[name].states(jobs)
        except SchedulerError as error:
            unanswered = str(error)
            for job in jobs:
                found |= _all_queued(job, "unknown")
    return found, unanswered


def _all_queued(job: Job, reason: str) -> TaskStates:
    return {(job.number, task): TaskState("queued", reason) for task in range(job.tasks)}
