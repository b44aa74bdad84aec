"""PBS Professional and OpenPBS: a plain array script over the entry point that SLURM's tasks use."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from ..state.ledger import Claim, Ledger
from .base import Job, Limits, SchedulerError, TaskState, TaskStates, call
from .sites import Site


class Pbs:
    def check_path(self, root: Path) -> None:
        """Paths stand only in the script's body, where the shell's quoting holds."""

    def limits(self, site: Site) -> Limits:
        return Limits(array_size=10_000)  # The default of max_array_size.

    def script(self, job: Job) -> str:
        site, count = job.site, len(job.claim.tasks)
        chunk = f"select=1:ncpus={site.cores}:mem={site.memory_bytes // 2**20}mb"
        directives = [
            ("N", job.claim.name),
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
        root = str(job.ledger.folder.root)
        command = ["report", root] if job.is_report else ["task", root, str(job.claim.number)]
        lines = [
            "#!/bin/bash",
            *(_directive(flag, value) for flag, value in directives if value is not None),
            "",
            f"task={'$PBS_ARRAY_INDEX' if count > 1 else 0}",
            # PBS hands a job's output over only when the job ends.
            f'exec >>{shlex.quote(str(job.home))}/task-"$task".log 2>&1',
            *site.setup,
            f"exec {shlex.join([sys.executable, '-P', '-m', 'onmar.jobs', *command])}"
            + ("" if job.is_report else ' "$task"'),
        ]
        return "\n".join(lines) + "\n"

    def refusal(self, job: Job) -> str | None:
        self.script(job)
        return None  # qsub has no trial mode.

    def submit(self, job: Job) -> str:
        atomic.write_text(job.home / "job.pbs", self.script(job))
        return call("qsub", "job.pbs", cwd=job.home).strip() if shutil.which("qsub") else ""

    def states(self, ledger: Ledger, claims: Sequence[Claim]) -> TaskStates:
        """PBS says whether an array is there at all, and each task's own notes say the rest."""
        found: TaskStates = {}
        for claim in claims:
            by_hand = ledger.job(claim) == "" and not shutil.which("qselect")
            listed = not by_hand and bool(self._ids(claim))
            for task in range(len(claim.tasks)):
                if ledger.notes(claim, task).ended:
                    continue
                if (listed or by_hand) and ledger.heard_from(claim, task):
                    found[claim.number, task] = TaskState("running")
                elif listed:
                    found[claim.number, task] = TaskState("queued")
        return found

    def obituaries(self, claim: Claim, job: str) -> dict[int, str]:
        return {}

    def log(self, ledger: Ledger, claim: Claim, task: int) -> Path:
        return ledger.home(claim.number) / f"task-{task}.log"

    def cancel(self, claim: Claim) -> None:
        if ids := self._ids(claim):
            call("qdel", *ids)

    def requeue_self(self) -> None:
        raise SchedulerError("PBS lets only operators rerun a job; use `onmar resume`")

    def _ids(self, claim: Claim) -> list[str]:
        return call("qselect", "-N", claim.name).split()


def _directive(flag: str, value: object) -> str:
    if len(flag) > 1:
        raise InputError(f"site option {flag!r}: qsub's options are single letters")
    if value is not True and not re.fullmatch(r"[\w@.,:=+/\[\]-]+", str(value)):
        raise InputError(f"{value!r} cannot stand in a #PBS line, where quoting is unreliable")
    return f"#PBS -{flag}" if value is True else f"#PBS -{flag} {value}"
