"""PBS's commands, answered in this process. The texts in capitals are quoted from what OpenPBS 23.06.06 printed.

The forms of `qstat -Q` and `-B`, and the messages about unknown jobs and history, follow OpenPBS's source.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from subprocess import CompletedProcess

TOO_FEW_CORES = "qsub: Job violates queue and/or server resource limits"
QUEUE_FULL = "qsub: would exceed queue generic's per-user limit"
NEVER_RUN = "    comment = Can Never Run: Insufficient amount of resource: ncpus (R: 64 A: 2\n\t T: 2)\n"
KILLED = "=>> PBS: job killed: walltime 61 exceeded limit 60\n"
OUT_OF_TIME = """\
    resources_used.walltime = 00:01:08
    job_state = F
    substate = 93
    comment = Job run at Tue Dec 29 at 03:23 on (pbshost:ncpus=1:mem=2097152kb)
\t and exceeded resource walltime
    Exit_status = -29
"""


@dataclass
class PbsJob:
    id: str
    name: str
    script: str
    tasks: int = 1
    cores: int = 24
    after: list[str] = field(default_factory=list)
    exited: set[int] = field(default_factory=set)
    details: str = ""  # Further lines of `qstat -f`.

    def ids(self, tasks):
        return [self.id.replace("[]", f"[{task}]") for task in tasks]


@dataclass
class PbsServer:
    """Its one queue is set as Lengau's `smp`."""

    max_queued: int = 20
    min_cores: int = 24
    shows_limits: bool = True
    jobs: dict[str, PbsJob] = field(default_factory=dict)
    history: dict[str, str] | None = None  # What `qstat -x` prints, by the job's id.
    submissions: int = 0
    refusals: int = 0
    before_qsub: Callable[[str], object] = lambda script: None

    def run(self, command, cwd=None, **_):
        """In place of subprocess.run."""
        name, *arguments = command
        try:
            lines = self.qsub((cwd / arguments[0]).read_text()) if name == "qsub" else getattr(self, name)(*arguments)
        except LookupError as refusal:
            return CompletedProcess(command, 1, "", refusal.args[0])
        return CompletedProcess(command, 0, "".join(f"{line}\n" for line in lines), "")

    def add(self, name, tasks=1, script=""):
        self.submissions += 1
        job = PbsJob(f"{self.submissions}{'[]' if tasks > 1 else ''}.pbshost", name, script, tasks)
        self.jobs[job.id] = job
        return job

    def qsub(self, script):
        self.before_qsub(script)
        flags = dict(re.findall(r"(?m)^#PBS -(\w) (.*)", script))
        tasks = int(flags.get("J", "0-0").split("-")[1]) + 1
        cores = int(re.search(r"ncpus=(\d+)", script)[1])
        queued = sum(job.tasks - len(job.exited) for job in self.jobs.values())
        if cores < self.min_cores or queued + tasks > self.max_queued:
            self.refusals += 1
            raise LookupError(TOO_FEW_CORES if cores < self.min_cores else QUEUE_FULL)
        job = self.add(flags["N"], tasks, script)
        job.cores, job.after = cores, re.findall(r"[\d\[\]]+\.pbshost", flags.get("W", ""))
        if not set(job.after) <= set(self.jobs):
            del self.jobs[job.id]  # Accepted, and never listed.
        return [job.id]

    def qselect(self, *arguments):
        jobs = [job for job in self.jobs.values() if "-N" not in arguments or job.name in arguments]
        if "-T" not in arguments:
            return [job.id for job in jobs]
        return [each for job in jobs for each in job.ids(job.exited if "X" in arguments else range(job.tasks))]

    def qdel(self, job_id):
        del self.jobs[job_id]
        return []

    def qstat(self, *arguments):
        name = arguments[-1]
        if "-B" in arguments or "-Q" in arguments:
            if not self.shows_limits:
                raise LookupError("qstat: Unauthorized Request")
            if name == "-B":
                return ["Server: pbshost", "    default_queue = smp", "    max_array_size = 10000"]
            limits = f"max_queued = [u:PBS_GENERIC={self.max_queued}]", f"resources_min.ncpus = {self.min_cores}"
            return [f"Queue: {name}", "    max_queued = [u:somebody-else=1]", *(f"    {line}" for line in limits)]
        if "-x" in arguments:
            if self.history is None:
                raise LookupError("qstat: PBS is not configured to maintain job history")
            return [self.history[name]]
        if name not in self.jobs:
            raise LookupError(f"qstat: Unknown Job Id {name}")
        job = self.jobs[name]
        held = f"    job_state = H\n    Hold_Types = s\n    depend = afterany:{':'.join(job.after)}@pbshost"
        return [f"Job Id: {name}", held if job.after else "    job_state = Q", job.details]
