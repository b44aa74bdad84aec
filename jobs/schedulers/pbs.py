"""PBS Professional and OpenPBS: a plain array script over the entry point that SLURM's tasks use."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from .base import Job, Limits, Refusal, SchedulerError, TaskState, TaskStates, call
from .sites import Site

_PASSED_ON = ("ONMAR_CACHE", "ONMAR_DATA")


class Pbs:
    def check_path(self, root: Path) -> None:
        """Paths stand only in the script's body, where the shell's quoting holds."""

    def cautions(self) -> list[str]:
        return []

    def limits(self, site: Site) -> Limits:
        return Limits(array_size=10_000)  # The default of max_array_size.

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
            ("W", f"depend=afterany:{':'.join(job.after)}" if job.after else None),
            *site.options.items(),
        ]
        command = [sys.executable, "-P", "-m", "onmar.jobs", "task", str(job.root), str(job.number)]
        lines = [
            "#!/bin/bash",
            *(_directive(flag, value) for flag, value in directives if value is not None),
            "",
            f"task={'$PBS_ARRAY_INDEX' if count > 1 else 0}",
            # PBS hands a job's output over only when the job ends.
            f'exec >>{shlex.quote(str(job.home))}/task-"$task".log 2>&1',
            # Unlike sbatch, qsub passes on hardly any of the environment.
            *(f"export {name}={shlex.quote(os.environ[name])}" for name in _PASSED_ON if os.environ.get(name)),
            *site.setup,
            f'exec {shlex.join(command)} "$task"',
        ]
        return "\n".join(lines) + "\n"

    def refusal(self, job: Job) -> Refusal | None:
        self.script(job)
        where = shutil.which("qsub") or "not here"
        return Refusal(f"PBS cannot try a job without submitting it; qsub is {where}", certain=False)

    def submit(self, job: Job) -> str:
        atomic.write_text(job.home / "job.pbs", self.script(job))
        return call("qsub", "job.pbs", cwd=job.home).strip() if shutil.which("qsub") else ""

    def states(self, jobs: Sequence[Job]) -> TaskStates:
        """PBS says which tasks have not exited, and each task's own notes say whether it has started."""
        found: TaskStates = {}
        for job in jobs:
            submitted_by_hand = not job.id and not shutil.which("qselect")
            for task in job.heard_from if submitted_by_hand else _not_exited(job):
                found[job.number, task] = TaskState("running" if task in job.heard_from else "queued")
        return found

    def obituaries(self, job: Job) -> dict[int, str]:
        return {}

    def log(self, job: Job, task: int) -> Path:
        return job.home / f"task-{task}.log"

    def cancel(self, job: Job) -> None:
        ids = call("qselect", "-N", job.name).split()
        if ids:
            call("qdel", *ids)

    def requeue_self(self) -> None:
        raise SchedulerError("PBS lets only operators rerun a job; use `onmar resume`")

    def gpu_models(self, site: Site) -> str:
        return site.constraint or ""


def _not_exited(job: Job) -> set[int]:
    """An array is listed until its last subjob ends. Until then, those that have ended are in state X."""
    if not call("qselect", "-N", job.name).split():
        return set()
    exited = re.findall(r"\[(\d+)\]", call("qselect", "-N", job.name, "-T", "-s", "X"))
    return set(range(job.tasks)) - set(map(int, exited))


def _directive(flag: str, value: object) -> str:
    if len(flag) > 1:
        raise InputError(f"site option {flag!r}: qsub's options are single letters")
    if value is not True and not re.fullmatch(r"[\w@.,:=+/\[\]-]+", str(value)):
        raise InputError(f"{value!r} cannot stand in a #PBS line, where quoting is unreliable")
    return f"#PBS -{flag}" if value is True else f"#PBS -{flag} {value}"
