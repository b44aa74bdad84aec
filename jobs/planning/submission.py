"""`submit` and `resume`: what is neither done nor alive goes to the scheduler, an array at a time."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...pipeline.common.formatting import count, duration
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ..schedulers import SCHEDULERS
from ..schedulers.base import Job, Limits, QueueFull, SchedulerError
from ..schedulers.sites import Site
from ..state.cell_states import Survey, take_survey
from ..state.ledger import Claim, Ledger
from ..state.spending import cap_reached
from ..work.base import Work
from ..work.workloads import Workload
from .cancellation import cancel_stranded_jobs
from .costs import completed
from .helper_jobs import HelperJob, without_gpus_first
from .packing import Packer


def check_site(ledger: Ledger, site: Site, dry_run: bool) -> None:
    """What can be refused before any data is prepared."""
    SCHEDULERS[site.scheduler].check(ledger.folder.root, site)
    if not dry_run:
        site.check_complete()


def last_submission(ledger: Ledger) -> Claim | None:
    return next((claim for claim in reversed(ledger.claims()) if claim.site is not None), None)


@dataclass(frozen=True)
class _Array:
    claim: Claim
    job: Job
    description: str
    fallbacks: Sequence[Site] = ()  # What to ask for, in turn, if the job's own request is refused.


class Submission:
    def __init__(
        self, ledger: Ledger, workload: Workload, site: Site, report: bool = False, only_new: bool = False
    ) -> None:
        """With `only_new`, work that was submitted before stays as it is, or a cell that always fails would loop."""
        self._only_new = only_new
        self._ledger = ledger
        self._workload = workload
        self._site = site
        work = workload.report() if report else None
        self._report = work is not None
        self._helpers = [HelperJob(work, "Use `onmar report` when the cells are done.")] if work else []
        if look := workload.look():  # The last look sees to the report.
            self._helpers = [
                HelperJob(look, "Use `onmar resume` when these cells are done, to go on to the next runs.")
            ]
        self._scheduler = SCHEDULERS[site.scheduler]
        self._limits = Limits()
        self._packer = Packer(site, {}, {})
        self._sent: set[Work] = set()  # Some may fail before we are through, and must not go again.
        self._most_tasks = site.max_tasks  # Of the next array. Lowered each time that the queue has no room for it.

    @property
    def has_sent_work(self) -> bool:
        return bool(self._sent)

    def go(self, dry_run: bool) -> None:
        _warn(*self._scheduler.cautions())
        if (message := cap_reached(self._ledger, self._workload.core_hours)) and self._look()[1]:
            OUTPUT.print(f"nothing to submit. {message}")
            return
        if dry_run:
            self._print_scripts()
            return
        cancel_stranded_jobs(self._ledger)
        preparation = self._workload.preparation()
        if preparation:
            self._submit_preparation(preparation)
        else:
            self._submit()

    def _print_scripts(self) -> None:
        survey, work = self._look()
        if not work:
            _say_nothing_to_do(survey)
            return
        with suppress(SchedulerError):
            self._limits = self._scheduler.limits(self._site)
        preparation = self._workload.preparation()
        if preparation:
            arrays = [self._preparation_array(survey.next_number, preparation)]
        else:
            arrays = self._all_arrays(survey, work)
        for array in arrays:
            MESSAGES.print(f"would submit {array.description}")
            print(self._scheduler.script(array.job))

    def _all_arrays(self, survey: Survey, work: list[Work]) -> list[_Array]:
        """As they would be in an empty queue."""
        first = self._workload.needed_first(work)
        self._learn_costs(survey, [*work, *first])
        arrays: list[_Array] = []
        for stage, room in ((first, _room_for_first(self._site.max_tasks)), (work, self._room(self._site.max_tasks))):
            tasks = self._packer.pack(stage, min(self._packer.task_count(stage), room))
            after = ["JOB_ID"] * len(arrays)
            for start in range(0, len(tasks), self._limits.array_size):
                part = tasks[start : start + self._limits.array_size]
                arrays.append(self._array(survey.next_number + len(arrays), part, after))
        after = ["JOB_ID"] * len(arrays)
        for helper in self._helpers:
            arrays.append(self._helper_array(survey.next_number + len(arrays), helper, after))
        return arrays

    def _submit_preparation(self, preparation: Work) -> None:
        self._limits = self._scheduler.limits(self._site)
        while True:
            survey = take_survey(self._ledger, [preparation])
            survey.require_answer()
            if not survey.having("failed", "missing"):
                OUTPUT.print("nothing to submit: a job is preparing the data, and will then submit the cells")
                _warn(*survey.stuck())
                return
            if self._send(self._preparation_array(survey.next_number, preparation)):
                return

    def _submit(self) -> None:
        survey, work = self._look()
        _warn(*survey.stuck())
        if not work:
            _say_nothing_to_do(survey)
            if not (self._helpers and survey.having("running", "queued")):
                return
        self._limits = self._scheduler.limits(self._site)
        try:
            while work:
                self._submit_next(survey, work)
                survey, work = self._look()
        except SchedulerError as error:
            if not self._sent:
                raise
            raise SchedulerError(
                f"{error}\nWhat was submitted so far will run. "
                f"Use `onmar resume` for the other {count(len(work), work[0].noun)} once some tasks have ended."
            ) from None
        for helper in self._helpers:
            self._submit_helper(helper)

    def _submit_helper(self, helper: HelperJob) -> None:
        """The arrays are in the queue by now, so a refusal is only a warning."""
        array: _Array | None = None
        try:
            while True:
                survey = take_survey(self._ledger, [*self._workload.work(), helper.work])
                survey.require_answer()
                own = survey.owners[helper.work][0] if helper.work in survey.having("queued") else 0
                earlier = [claim for claim in survey.alive_claims() if claim.tasks != [[helper.work.name]]]
                if own and all(claim.number < own for claim in earlier):
                    return  # It is in the queue already, behind all of them.
                array = self._helper_array(survey.next_number, helper, self._ids(earlier))
                if self._send(array):
                    return
                array = None
        except SchedulerError as error:
            warning = f"The {helper.work.noun}'s job was not submitted ({error}). The other jobs run. {helper.advice}"
            _warn(warning)
            if array:
                self._ledger.note_refusal(array.claim, warning)

    def _look(self) -> tuple[Survey, list[Work]]:
        survey = take_survey(self._ledger, self._workload.work())
        survey.require_answer()
        return survey, self._idle(survey)

    def _idle(self, survey: Survey) -> list[Work]:
        idle = [work for work in survey.having("failed", "missing") if work not in self._sent]
        return [work for work in idle if not (self._only_new and work in survey.owners)]

    def _learn_costs(self, survey: Survey, work: list[Work]) -> None:
        seconds, memory = survey.costs()
        known = replace(self._packer, seconds=seconds | self._packer.seconds, memory=memory | self._packer.memory)
        self._packer = completed(known, work)
        self._packer.check_memory(work)

    def _submit_next(self, survey: Survey, work: list[Work]) -> None:
        """One array: of what has to come first, if any is in nobody's hands; else of the work, to follow that."""
        first = self._workload.needed_first(work)
        self._learn_costs(survey, [*work, *first])
        earlier = take_survey(self._ledger, first) if first else None
        if earlier is None:
            self._submit_array(survey.next_number, work, self._free_tasks(survey), self._room, [])
            return
        earlier.require_answer()
        if earlier.next_number != survey.next_number:
            return  # Somebody has claimed since the work was surveyed.
        free = self._free_tasks(replace(survey, tasks=survey.tasks | earlier.tasks))
        idle = self._idle(earlier)
        if idle:
            self._submit_array(survey.next_number, idle, free, _room_for_first, [])
        else:
            self._submit_array(survey.next_number, work, free, self._room, self._ids(earlier.alive_claims()))

    def _free_tasks(self, survey: Survey) -> int:
        alive = sum(survey.claims[number].site is not None for number, _ in survey.alive())
        if alive >= self._site.max_tasks:
            raise SchedulerError(
                f"the site allows {count(self._site.max_tasks, 'task')} (max_tasks), and {alive} are in the queue"
            )
        free = self._site.max_tasks - alive
        places = self._scheduler.places_left(self._site)
        return free if places is None else min(free, max(1, places))  # If there is none, the scheduler will say so.

    def _room(self, free: int) -> int:
        return max(1, free - len(self._helpers))

    def _ids(self, claims: list[Claim]) -> list[str]:
        ids = (self._ledger.job_id(claim.number) for claim in claims)
        return [each for each in ids if each]

    def _submit_array(
        self, number: int, work: list[Work], free: int, room: Callable[[int], int], after: list[str]
    ) -> None:
        """`room` says how many of the free places in the queue this array may take."""
        wanted = min(self._packer.task_count(work), room(free), self._most_tasks)
        size = min(wanted, self._limits.array_size)

        def refusal(tasks: int) -> str | None:
            return self._certain_refusal(self._array(number, [work[:1]] * tasks).job)

        if refusal(size):
            # Under a submit limit, all work goes into the tasks that still fit, so that none waits for a person.
            fitting = bisect_left(range(1, size), True, key=lambda tasks: refusal(tasks) is not None)
            if not fitting:
                raise SchedulerError(refusal(1) or "the scheduler refused the job")
            wanted = size = min(wanted, room(fitting))
        tasks = self._packer.pack(work, wanted)[:size]
        try:
            sent = self._send(self._array(number, tasks, after))
        except QueueFull:  # Under a limit that could not be seen beforehand, such as that of a whole project.
            if len(tasks) == 1:
                raise
            self._most_tasks = len(tasks) * 2 // 3
            return
        if sent:
            self._sent.update(each for task in tasks for each in task)
            self._most_tasks = self._site.max_tasks

    def _certain_refusal(self, job: Job) -> str | None:
        refusal = self._scheduler.refusal(job)
        return refusal.reason if refusal and refusal.certain else None

    def _send(self, array: _Array) -> bool:
        """False if another process claimed first."""
        if not self._ledger.add(array.claim):
            return False
        job_id = ""
        try:
            job_id = self._first_accepted(array)
        finally:
            self._ledger.settle(array.claim, job_id)
        if job_id:
            OUTPUT.print(f"submitted job {job_id}: {array.description}")
        else:
            script = array.job.home / "job.pbs"
            OUTPUT.print(
                f"wrote {script}: {array.description}\nqsub was not found here, so submit that script yourself"
            )
        return True

    def _first_accepted(self, array: _Array) -> str:
        job = array.job
        for site in array.fallbacks:
            try:
                return self._scheduler.submit(job)
            except SchedulerError as error:
                # More cores do not cure a full queue, and a scheduler that answered too late may have the job.
                if isinstance(error, QueueFull) or self._scheduler.states([job]):
                    raise
            job = replace(job, site=site)
        return self._scheduler.submit(job)

    def _array(
        self, number: int, tasks: Sequence[Sequence[Work]], after: Sequence[str] = (), description: str | None = None
    ) -> _Array:
        claim = Claim(
            number=number,
            tasks=[[each.name for each in task] for task in tasks],
            site=self._site.model_dump(),
            cluster=self._limits.cluster,
            report=self._report,
            seconds={kind: value for kind, value in self._packer.seconds.items() if kind not in self._packer.guessed},
            memory={group: value for group, value in self._packer.memory.items() if group not in self._packer.guessed},
            root=str(self._ledger.folder.root),
        )
        return _Array(claim, replace(self._ledger.job(claim), after=after), description or self._describe(tasks))

    def _preparation_array(self, number: int, preparation: Work) -> _Array:
        array = self._array(number, [[preparation]], (), "the preparation of the data, which then submits the cells")
        return self._fitted(array, without_gpus_first(self._site))

    def _helper_array(self, number: int, helper: HelperJob, after: list[str]) -> _Array:
        array = self._array(number, [[helper.work]], after, f"the {helper.work.noun}, to follow them")
        return self._fitted(array, helper.requests(self._site, self._limits))

    def _fitted(self, array: _Array, requests: list[Site]) -> _Array:
        """With the first request that a trial does not rule out. The claim keeps the whole site, for `resume`."""
        first = 0
        if self._limits.cluster and len(requests) > 1:
            trials = (self._certain_refusal(replace(array.job, site=site, after=())) for site in requests)
            first = next((place for place, refusal in enumerate(trials) if not refusal), 0)
        return replace(array, job=replace(array.job, site=requests[first]), fallbacks=requests[first + 1 :])

    def _describe(self, tasks: Sequence[Sequence[Work]]) -> str:
        work = count(sum(map(len, tasks)), tasks[0][0].noun)
        longest = duration(max(map(self._packer.wall_seconds, tasks)))
        return (
            f"{work} in {count(len(tasks), 'task')} of {count(self._site.cores, 'core')}, about {longest} once started"
        )


def _room_for_first(free: int) -> int:
    """Work that has to come first leaves most of the room in the queue to the work that follows it."""
    return max(1, free // 4)


def _warn(*warnings: str) -> None:
    for warning in warnings:
        MESSAGES.print(f"warning: {warning}", style="yellow")


def _say_nothing_to_do(survey: Survey) -> None:
    done, alive = survey.having("done"), survey.having("running", "queued")
    noun = next(iter(survey.states)).noun
    OUTPUT.print(f"nothing to submit: {count(len(done), noun)} done, {len(alive):,} running or queued")
