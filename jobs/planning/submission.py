"""`submit`, `resume` and `cancel`: what is neither done nor alive goes to the scheduler, an array at a time."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, duration
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import EXTRACTION
from ...pipeline.storage.manifest import Manifest
from ..schedulers import SCHEDULERS
from ..schedulers.base import Job, Limits, SchedulerError
from ..schedulers.sites import Site
from ..state.cell_states import Survey, take_survey
from ..state.ledger import Claim, Ledger, kind_of
from ..work.shard import due_shards, is_shard
from .estimates import Cost, measure_costs, member_cost
from .packing import Packer

_PILOT_SECONDS = 1.0  # Packing needs the cells' relative costs only.
_CANCEL_WAIT_SECONDS = 60


def check_site(ledger: Ledger, site: Site, dry_run: bool) -> None:
    """What can be refused before any data is prepared."""
    SCHEDULERS[site.scheduler].check_path(ledger.folder.root)
    if not dry_run:
        site.check_complete()


@dataclass
class Submission:
    ledger: Ledger
    manifest: Manifest
    site: Site
    report: bool = False
    _sent: set[Cell] = field(default_factory=set)  # Some may fail before we are through, and must not go again.

    def __post_init__(self) -> None:
        self._scheduler = SCHEDULERS[self.site.scheduler]

    def go(self, dry_run: bool) -> None:
        self._print_scripts() if dry_run else self._submit()

    def _print_scripts(self) -> None:
        survey, cells = self._look()
        if not cells:
            return self._say_nothing_to_do(survey)
        try:
            limits = self._scheduler.limits(self.site)
        except SchedulerError:
            limits = Limits()
        packer = self._packer(survey, cells)
        jobs: list[Job] = []
        for units in filter(None, (due_shards(self.manifest, cells), cells)):
            tasks, after = (
                packer.pack(units, self._task_count(units, packer, self.site.max_tasks)),
                ["JOB_ID"] * len(jobs),
            )
            for start in range(0, len(tasks), limits.array_size):
                job = self._job(
                    survey.next_number + len(jobs), tasks[start : start + limits.array_size], packer, limits
                )
                jobs.append(replace(job, after=after))
            MESSAGES.print(f"would submit {_describe(tasks, packer)}")
        if self.report:
            jobs.append(self._report_job(survey.next_number + len(jobs), ["JOB_ID"] * len(jobs), limits))
        for job in jobs:
            print(self._scheduler.script(job))

    def _submit(self) -> None:
        survey, cells = self._look()
        if not cells:
            self._say_nothing_to_do(survey)
            if not (self.report and survey.having("running", "queued")):
                return
        limits = self._scheduler.limits(self.site)
        try:
            packer = self._packer(survey, cells)
            while cells:
                self._submit_next(survey, cells, packer, limits)
                survey, cells = self._look()
                packer = self._packer(survey, cells, packer)
        except SchedulerError as error:
            if not self._sent:
                raise
            raise SchedulerError(
                f"{error}\nWhat was submitted so far will run. "
                f"Use `onmar resume` for the other {count(len(cells), 'cell')} once some tasks have ended."
            ) from None
        if self.report:
            self._chain_report(limits)

    def _look(self) -> tuple[Survey, list[Cell]]:
        survey = take_survey(self.ledger, self.manifest.experiment.cells())
        survey.require_answer()
        return survey, [cell for cell in survey.having("failed", "missing") if cell not in self._sent]

    def _packer(self, survey: Survey, cells: list[Cell], earlier: Packer | None = None) -> Packer:
        seconds, memory = (dict(earlier.seconds), dict(earlier.memory)) if earlier else survey.costs()
        units = [*due_shards(self.manifest, cells), *cells]
        if pairs := {cell.pair for cell in units if kind_of(cell) not in seconds or cell.pair not in memory}:
            for pair, cost in self._costs(pairs).items():
                seconds = {f"{pair}/{name}": spread.high for name, spread in cost.seconds.items()} | seconds
                seconds.setdefault(f"{pair}/{EXTRACTION}", cost.shard_seconds)
                memory.setdefault(pair, cost.memory)
        packer = Packer(self.site, seconds, memory, self.manifest.experiment.share_work)
        packer.check_memory(cells)
        return packer

    def _costs(self, pairs: set[str]) -> dict[str, Cost]:
        if self.manifest.is_a_model:
            return dict.fromkeys(pairs, member_cost(self.ledger.folder))
        MESSAGES.print(f"timing a few evaluations for {count(len(pairs), 'application-dataset pair')}")
        return measure_costs(self.manifest, pairs, _PILOT_SECONDS)

    def _submit_next(self, survey: Survey, cells: list[Cell], packer: Packer, limits: Limits) -> None:
        """One array: of the shards that are due, if any is in nobody's hands; else of cells, to follow the shards."""
        after: list[str] = []
        if due := due_shards(self.manifest, cells):
            shards = take_survey(self.ledger, due)
            shards.require_answer()
            if idle := [shard for shard in shards.having("failed", "missing") if shard not in self._sent]:
                return self._submit_array(shards, idle, packer, limits, [])
            if shards.next_number != survey.next_number:
                return None  # Somebody has claimed since the cells were surveyed.
            after, survey = self._alive_jobs(shards), replace(survey, tasks=survey.tasks | shards.tasks)
        return self._submit_array(survey, cells, packer, limits, after)

    def _alive_jobs(self, survey: Survey) -> list[str]:
        claims = [survey.claims[number] for number in sorted({number for number, _ in survey.alive()})]
        return [job for claim in claims if (job := self.ledger.job(claim))]

    def _task_count(self, cells: list[Cell], packer: Packer, room: int) -> int:
        """Extraction leaves most of the room in the queue to the cells that follow it."""
        return max(1, min(packer.task_count(cells), room // 4 if is_shard(cells[0]) else room - self.report))

    def _submit_array(
        self, survey: Survey, cells: list[Cell], packer: Packer, limits: Limits, after: list[str]
    ) -> None:
        alive = sum(survey.claims[number].site is not None for number, _ in survey.alive())
        free = self.site.max_tasks - alive
        if free < 1:
            raise SchedulerError(
                f"the site allows {count(self.site.max_tasks, 'task')} (max_tasks), and {alive} are in the queue"
            )
        wanted = self._task_count(cells, packer, free)
        size = min(wanted, limits.array_size)

        def refusal(tasks: int) -> str | None:
            return self._scheduler.refusal(self._job(survey.next_number, [cells[:1]] * tasks, packer, limits))

        if refusal(size):
            # Under a submit limit, all cells go into the tasks that still fit, so that none waits for a person.
            room = bisect_left(range(1, size), True, key=lambda tasks: refusal(tasks) is not None)
            if not room:
                raise SchedulerError(refusal(1) or "the scheduler refused the job")
            wanted = size = self._task_count(cells, packer, room)
        tasks = packer.pack(cells, wanted)[:size]
        job = replace(self._job(survey.next_number, tasks, packer, limits), after=after)
        if self._send(job, _describe(tasks, packer)):
            self._sent.update(cell for task in tasks for cell in task)

    def _chain_report(self, limits: Limits) -> None:
        while True:
            survey, _ = self._look()
            if self._send(
                self._report_job(survey.next_number, self._alive_jobs(survey), limits), "the report, to follow them"
            ):
                return

    def _send(self, job: Job, what: str) -> bool:
        """False if another process claimed first."""
        if not self.ledger.add(job.claim):
            return False
        job_id = ""
        try:
            job_id = self._scheduler.submit(job)
        finally:
            self.ledger.settle(job.claim, job_id)
        if job_id:
            OUTPUT.print(f"submitted job {job_id}: {what}")
        else:
            OUTPUT.print(
                f"wrote {job.home / 'job.pbs'}: {what}\nqsub was not found here, so submit that script yourself"
            )
        return True

    def _job(self, number: int, tasks: Sequence[Sequence[Cell]], packer: Packer, limits: Limits) -> Job:
        names = [[str(cell) for cell in task] for task in tasks]
        claim = Claim(number, names, self.site.model_dump(), limits.cluster, self.report, packer.seconds, packer.memory)
        return Job(self.ledger, claim, self.site)

    def _report_job(self, number: int, after: list[str], limits: Limits) -> Job:
        job = self._job(number, [[]], Packer(self.site, {}, {}), limits)
        memory = f"{min(self.site.memory_bytes // 2**20, 4096)}M"
        return replace(
            job, site=self.site.changed(cores=1, memory=memory, time=f"{min(self.site.minutes, 30)}m"), after=after
        )

    def _say_nothing_to_do(self, survey: Survey) -> None:
        done, alive = len(survey.having("done")), len(survey.having("running", "queued"))
        OUTPUT.print(f"nothing to submit: {count(done, 'cell')} done, {alive:,} running or queued")


def _describe(tasks: list[list[Cell]], packer: Packer) -> str:
    longest = duration(max(map(packer.wall_seconds, tasks)))
    cells, cores = (
        count(sum(map(len, tasks)), "shard" if is_shard(tasks[0][0]) else "cell"),
        count(packer.site.cores, "core"),
    )
    return f"{cells} in {count(len(tasks), 'task')} of {cores}, about {longest} once started"


def last_submission(ledger: Ledger) -> Claim | None:
    return next((claim for claim in reversed(ledger.claims()) if claim.site is not None), None)


def cancel_jobs(ledger: Ledger) -> None:
    """Waits for the tasks to save and go, so that a `resume` straight afterwards finds their cells free."""

    def alive() -> list[Claim]:
        survey = take_survey(ledger, (), ask_all=True)
        survey.require_answer()
        return [survey.claims[number] for number in sorted({number for number, _ in survey.alive()}, reverse=True)]

    claims = alive()
    for claim in claims:  # Newest first, or cancelling an array would release the report that follows it.
        if claim.site is None:
            MESSAGES.print(
                f"an `onmar run` is at work on {claim.host} (process {claim.pid}); stop it there with Ctrl-C"
            )
        else:
            SCHEDULERS[claim.site["scheduler"]].cancel(claim)
    names = {claim.name for claim in claims if claim.site is not None}
    deadline = time.monotonic() + _CANCEL_WAIT_SECONDS
    while names & {claim.name for claim in alive()}:
        if time.monotonic() > deadline:
            raise InputError(
                "the jobs were cancelled but are still in the queue; `onmar status` shows when they have gone"
            )
        time.sleep(2)
    OUTPUT.print(f"cancelled {count(len(names), 'job')}; finished cells and checkpoints are kept")
