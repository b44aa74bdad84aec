"""PBS Professional and OpenPBS: a plain array script over the entry point that SLURM's tasks use."""

import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from . import qstat
from .base import (
    Allocation,
    Job,
    Limits,
    QueueFull,
    Refusal,
    SchedulerError,
    TaskState,
    TaskStates,
    allocation_from,
    call,
)
from .sites import Site

_PASSED_ON = ("ONMAR_CACHE", "ONMAR_DATA")
_OURS = {
    "N": "onmar finds its jobs by their names",
    "J": "onmar sets the array's range itself; `max_tasks` limits it",
    "I": "onmar's jobs cannot be interactive",
    "z": "onmar needs the id that qsub prints",
}
_QUEUE_FULL = re.compile(r"would exceed|Maximum number of jobs|Array job exceeds")
_WARNING_TIME = "ONMAR_WARNING_TIME"
_STOPPED = "stopped by PBS (SIGTERM)"
_DROP_SECONDS = 1.0  # The server checks a job's dependencies just after it has answered qsub.


class Pbs:
    can_requeue = False
    kill_seconds = 10  # The default of a queue's kill_delay.

    def check(self, root: Path, site: Site) -> None:
        """Paths stand only in the script's body, where the shell's quoting holds."""
        for flag, value in site.options.items():
            _directive(flag, value)
            blocks = flag == "W" and re.search(r"\bblock=[ty1]", str(value), re.IGNORECASE)
            why = "onmar does not wait for its jobs" if blocks else _OURS.get(flag)
            if why:
                raise InputError(
                    f"site option {flag!r} cannot be used, since {why}. Take it out of the site file, "
                    "and give that file with --site"
                )

    def cautions(self) -> list[str]:
        return []

    def limits(self, site: Site) -> Limits:
        server = qstat.attributes_of("-B")
        name = _queue_name(site, server)
        queue = qstat.attributes_of("-Q", name) if name else {}
        sizes = [int(each["max_array_size"]) for each in (server, queue) if "max_array_size" in each]
        # With no PBS to ask, the user submits the scripts, so there is no second try with more cores.
        min_cores = int(queue.get("resources_min.ncpus", 1)) if shutil.which("qsub") else site.cores
        return Limits(array_size=max(1, min(sizes, default=10_000)), min_cores=max(1, min_cores))

    def places_left(self, site: Site) -> int | None:
        server = qstat.attributes_of("-B")
        name = _queue_name(site, server)
        places = [qstat.places_left(server, None)]
        if name:
            places.append(qstat.places_left(qstat.attributes_of("-Q", name), name))
        return min((each for each in places if each is not None), default=None)

    def script(self, job: Job) -> str:
        site, count = job.site, job.tasks
        chunk = f"select=1:ncpus={site.cores}"
        if site.memory_bytes:
            chunk += f":mem={site.memory_bytes // 2**20}mb"
        directives = [
            ("N", job.name),
            ("P", site.account),
            ("q", site.partition),
            ("l", f"{chunk}:{site.constraint}" if site.constraint else chunk),
            ("l", f"walltime={site.minutes // 60:02d}:{site.minutes % 60:02d}:00"),
            ("J", f"0-{count - 1}" if count > 1 else None),  # PBS has no array of one.
            ("r", "y"),
            ("j", "oe"),
            ("S", "/bin/bash"),
            *_options_and_dependency(job),
        ]
        command = [sys.executable, "-P", "-m", "onmar.jobs", "task", str(job.root), str(job.number)]
        lines = [
            "#!/bin/bash",
            *(_directive(flag, value) for flag, value in directives if value is not None),
            "",
            f"task={'$PBS_ARRAY_INDEX' if count > 1 else 0}",
            # PBS says nothing in the log when it ends a job, which would look like a failure of `setup`.
            f"trap 'echo \"{_STOPPED}\"; exit 143' TERM",
            # PBS hands a job's output over only when the job ends.
            f'exec >>{shlex.quote(str(job.home))}/task-"$task".log 2>&1',
            # Unlike sbatch, qsub passes on hardly any of the environment.
            *(f"export {name}={shlex.quote(os.environ[name])}" for name in _PASSED_ON if os.environ.get(name)),
            *_path_to_qsub(),
            *_warning_line(site),
            *site.setup,
            # Without exec, the trap also holds while Python starts. PBS signals every process of the job.
            f'{shlex.join(command)} "$task"',
        ]
        return "\n".join(lines) + "\n"

    def refusal(self, job: Job) -> Refusal | None:
        self.script(job)
        where = shutil.which("qsub") or "not here"
        return Refusal(f"PBS cannot try a job without submitting it; qsub is {where}", certain=False)

    def submit(self, job: Job) -> str:
        if not shutil.which("qsub"):
            if "PBS_JOBID" in os.environ:  # Nobody is there to submit the script.
                raise SchedulerError("qsub was not found on this compute node")
            atomic.write_text(job.home / "job.pbs", self.script(job))
            return ""
        # A server without job history accepts a job that follows one that has ended, and then deletes it.
        after = _still_alive(job.after)
        while True:
            job_id = self._qsub(replace(job, after=after))
            followed, after = after, _still_alive(after)
            if after == followed or not self._was_dropped(job):
                return job_id

    def _qsub(self, job: Job) -> str:
        atomic.write_text(job.home / "job.pbs", self.script(job))
        try:
            return call("qsub", "job.pbs", cwd=job.home).strip()
        except SchedulerError as error:
            if _QUEUE_FULL.search(str(error)):
                raise QueueFull(str(error)) from None
            raise

    def _was_dropped(self, job: Job) -> bool:
        time.sleep(_DROP_SECONDS)
        with suppress(SchedulerError):
            return not (_select(job) or any(self.log(job, task).exists() for task in range(job.tasks)))
        return False

    def states(self, jobs: Sequence[Job]) -> TaskStates:
        """PBS says which tasks have not exited, and each task's own notes say whether it has started."""
        found: TaskStates = {}
        for job in jobs:
            if not job.id and not shutil.which("qselect"):  # It was left for the user to submit.
                found |= {(job.number, task): TaskState("running") for task in job.heard_from}
                continue
            ids = _select(job)
            alive = set(range(job.tasks)) - _exited(job) if ids else set()
            waiting = _waiting(ids[0]) if alive - job.heard_from else TaskState("queued")
            for task in alive:
                found[job.number, task] = TaskState("running") if task in job.heard_from else waiting
        return found

    def obituaries(self, job: Job) -> dict[int, str]:
        """Most servers keep no history, so the job's own files are read too."""
        found = {}
        history = _history(job)
        for task in range(job.tasks):
            suffix = f".{task}" if job.tasks > 1 else ""
            output = _text(job.home / f"{_name(job)}.o{_sequence(job.id)}{suffix}")
            killed = re.search(r"PBS: (job killed: .*)", output)
            ending = killed[1] if killed else history.get(task, "")
            if ending in ("", "FAILED", "COMPLETED") and _text(self.log(job, task)).endswith(f"{_STOPPED}\n"):
                ending = _STOPPED
            if ending:
                found[task] = ending
        return found

    def log(self, job: Job, task: int) -> Path:
        return job.home / f"task-{task}.log"

    def cancel(self, job: Job) -> None:
        for job_id in _select(job):
            try:
                call("qdel", job_id)
            except SchedulerError as error:
                if not qstat.GONE.search(str(error)):
                    raise

    def allocation(self, site: Site) -> Allocation:
        return allocation_from(os.environ.get("NCPUS"), None, site)

    def warning_time(self) -> float | None:
        given = os.environ.get(_WARNING_TIME, "")
        return float(given) if given.isdecimal() else None

    def requeue_self(self) -> None:
        raise SchedulerError("PBS lets only operators rerun a job")

    def gpu_models(self, site: Site) -> str:
        return site.constraint or ""


def _queue_name(site: Site, server: qstat.Attributes) -> str | None:
    return str(site.options.get("q", "")) or site.partition or server.get("default_queue")


def _options_and_dependency(job: Job) -> list[tuple[str, object]]:
    """A job has one list of dependencies, so ours joins any that the site gives."""
    options = job.site.options
    if not job.after:
        return list(options.items())
    ours = f"depend=afterany:{':'.join(job.after)}"
    theirs = str(options.get("W", ""))
    if "depend=" in theirs:
        return list((options | {"W": theirs.replace("depend=", f"{ours},")}).items())
    return [("W", ours), *options.items()]


def _path_to_qsub() -> list[str]:
    """For a job that submits others."""
    qsub = shutil.which("qsub")
    return [f'export PATH="$PATH":{shlex.quote(str(Path(qsub).absolute().parent))}'] if qsub else []


def _warning_line(site: Site) -> list[str]:
    """PBS gives no notice of the time limit, and its ten seconds at the limit are few for a whole node's cells."""
    if "walltime" in str(site.options.get("l", "")):  # That replaces the site's `time`.
        return [f"unset {_WARNING_TIME}"]
    return [f"export {_WARNING_TIME}=$(($(date +%s) + {60 * site.minutes - site.warning_seconds}))"]


def _still_alive(ids: Sequence[str]) -> list[str]:
    return [job_id for job_id in ids if not qstat.has_ended(job_id)]


def _name(job: Job) -> str:
    """Earlier releases let the option N replace the job's name."""
    return str(job.site.options.get("N", job.name))


def _sequence(job_id: str) -> str:
    """The 7 of 7[2].server."""
    return re.split(r"[.\[]", job_id)[0]


def _select(job: Job, *filters: str) -> list[str]:
    ids = call("qselect", "-N", _name(job), *filters).split()
    if _name(job) == job.name:
        return ids
    return [each for each in ids if _sequence(each) == _sequence(job.id)]  # Other jobs may have that name.


def _exited(job: Job) -> set[int]:
    """An array is listed until its last subjob ends. Until then, those that have ended are in state X."""
    return {int(index) for index in re.findall(r"\[(\d+)\]", " ".join(_select(job, "-T", "-s", "X")))}


def _waiting(job_id: str) -> TaskState:
    job = qstat.attributes_of(job_id)
    comment = job.get("comment", "")
    if job.get("job_state") == "H":
        if "held" in comment.lower():
            return TaskState("queued", comment)
        follows = job.get("Hold_Types") == "s" and "after" in job.get("depend", "")
        return TaskState("queued", "held until an earlier job ends" if follows else "held")
    if comment.startswith("Can Never Run"):
        return TaskState("queued", comment, stuck=True)
    return TaskState("queued", comment if comment.startswith("Not Running") else "")


def _history(job: Job) -> dict[int, str]:
    """A server without history refuses -x, but knows how subjobs ended for as long as their array lives."""
    for flags in (["-x", "-t"], ["-t"]):
        with suppress(SchedulerError):
            found = {}
            for job_id, attributes in qstat.records(*flags, job.id).items():
                index = re.search(r"\[(\d*)\]", job_id)
                if attributes.get("job_state") in ("F", "X") and (index is None or index[1]):
                    found[int(index[1]) if index else 0] = _ending(attributes)
            return found
    return {}


def _ending(job: qstat.Attributes) -> str:
    comment, status = job.get("comment", ""), job.get("Exit_status", "")
    if cause := re.search(r"exceeded resource.*|terminated.*", comment):
        return cause[0]
    if status.startswith("-"):
        return f"PBS could not run it to its end (exit status {status})"
    if status:
        return "COMPLETED" if status == "0" else "FAILED"
    return ""


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _directive(flag: str, value: object) -> str:
    if len(flag) > 1:
        raise InputError(f"site option {flag!r}: qsub's options are single letters")
    if value is not True and not re.fullmatch(r"[\w@.,:=+/\[\]-]+", str(value)):
        raise InputError(f"{value!r} cannot stand in a #PBS line, where quoting is unreliable")
    return f"#PBS -{flag}" if value is True else f"#PBS -{flag} {value}"
