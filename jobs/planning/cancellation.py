"""`onmar cancel`. It needs only the ledger, so it works on a folder whose other files are damaged."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ..schedulers import SCHEDULERS
from ..schedulers.base import SchedulerError
from ..state.cell_states import task_states
from ..state.ledger import Claim, DamagedClaim, Ledger

_WAIT_SECONDS = 60


def cancel_jobs(ledger: Ledger) -> None:
    """Waits for the tasks to save and go, so that a `resume` straight afterwards finds their work free."""
    claims, damage = [], []
    for number in ledger.numbers():
        try:
            claims.append(ledger.claim(number))
        except DamagedClaim as error:
            damage.append(str(error))
    for number in sorted(set(range(1, ledger.last_home() + 1)) - set(ledger.numbers())):
        job = ledger.job_id(number)
        if job:
            MESSAGES.print(
                f"warning: {ledger.home(number)}.json is missing, so cancel job {job} yourself if it is alive"
            )
    copied = [claim for claim in claims if ledger.whereabouts(claim) == "copied"]
    if copied:
        originals = some(sorted({str(claim.root) for claim in copied}))
        MESSAGES.print(f"this folder is a copy of {originals}, whose jobs are left alone")
    alive = _alive(ledger, [claim for claim in claims if claim not in copied])
    for claim, _ in alive:
        if claim.site is None:
            MESSAGES.print(f"an `onmar run` is at work on {claim.host} (process {claim.pid}); stop it with Ctrl-C")
    submitted = [(claim, tasks) for claim, tasks in alive if claim.site is not None]
    _cancel(ledger, submitted)
    deadline = time.monotonic() + _WAIT_SECONDS
    while _alive(ledger, [claim for claim, _ in submitted]):
        if time.monotonic() > deadline:
            raise InputError("the jobs were cancelled but are still in the queue; `onmar status` shows when they go")
        time.sleep(1)
    OUTPUT.print(f"cancelled {count(len(submitted), 'job')}; finished cells and checkpoints are kept")
    if damage:
        raise InputError("\n".join(damage))


def cancel_stranded_jobs(ledger: Ledger) -> None:
    """Those from before the folder was moved, which would look for it in its old place."""
    moved = [claim for claim in ledger.claims() if claim.site is not None and ledger.whereabouts(claim) == "moved"]
    with suppress(SchedulerError):  # The folder may have left that cluster.
        stranded = _alive(ledger, moved)
        _cancel(ledger, stranded)
        if stranded:
            MESSAGES.print(f"cancelled {count(len(stranded), 'job')} that would look for this folder in its old place")


def _alive(ledger: Ledger, claims: Sequence[Claim]) -> list[tuple[Claim, list[int]]]:
    """Each with its live tasks."""
    states, unanswered = task_states(ledger, claims)
    if unanswered:
        raise SchedulerError(f"cannot tell which jobs are alive ({unanswered}); try again later")
    tasks = defaultdict(list)
    for (number, task), found in states.items():
        if found.state != "ended":
            tasks[number].append(task)
    return [(claim, tasks[claim.number]) for claim in claims if claim.number in tasks]


def _cancel(ledger: Ledger, alive: Sequence[tuple[Claim, list[int]]]) -> None:
    for claim, tasks in reversed(alive):  # Newest first, or cancelling an array would release the job that follows it.
        job = ledger.job(claim)
        SCHEDULERS[job.site.scheduler].cancel(job)
        ledger.note_cancelled(claim, tasks)
