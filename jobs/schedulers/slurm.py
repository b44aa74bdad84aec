"""SLURM: submitit submits, and squeue alone says what is alive."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...pipeline.common.errors import InputError
from ..state.ledger import Claim, Ledger
from .base import Job, Limits, SchedulerError, TaskState, TaskStates, call
from .sites import Site

_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
_WARNING_SECONDS = 120


def _run_task(root: str, number: int, index: int) -> None:
    from ..execution.task import run_scheduled  # That module looks its scheduler up here.

    run_scheduled(root, number, index)


class Slurm:
    def check_path(self, root: Path) -> None:
        if odd := re.search(r"[%\\\x00-\x1f]", str(root)):
            raise InputError(
                f"SLURM would misread the {odd[0]!r} in {root} as part of a log's name; choose another folder"
            )

    def limits(self, site: Site) -> Limits:
        config = _config(site.cluster)
        sizes = [
            config.get("MaxArraySize", "1001"),
            *re.findall(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", "")),
        ]
        return Limits(config["ClusterName"], max(1, min(map(int, sizes))))

    def script(self, job: Job) -> str:
        from submitit.slurm.slurm import _make_sbatch_string

        count = len(job.claim.tasks)
        command = shlex.join([sys.executable, "-u", "-m", "submitit.core._submit", str(job.home)])
        return _make_sbatch_string(command, job.home, map_count=count if count > 1 else None, **_parameters(job))

    def refusal(self, job: Job) -> str | None:
        try:
            with _fresh_environment():
                call("sbatch", "--test-only", stdin=self.script(job))
        except SchedulerError as error:
            return str(error)
        return None

    def submit(self, job: Job) -> str:
        import submitit

        root, indices = str(job.ledger.folder.root), range(len(job.claim.tasks))
        try:
            executor = submitit.SlurmExecutor(job.home)
            executor.update_parameters(**_parameters(job))
            with _fresh_environment():
                if job.is_report:
                    return executor.submit(
                        os.execv, sys.executable, [sys.executable, "-P", "-m", "onmar.jobs", "report", root]
                    ).job_id
                tasks = executor.map_array(
                    _run_task, [root for _ in indices], [job.claim.number for _ in indices], indices
                )
        except RuntimeError as error:
            raise SchedulerError(f"sbatch failed: {' '.join(str(error).split())}") from None
        return tasks[0].job_id.split("_")[0]

    def states(self, ledger: Ledger, claims: Sequence[Claim]) -> TaskStates:
        found: TaskStates = {}
        for cluster in {claim.cluster for claim in claims}:
            numbers = {claim.name: claim.number for claim in claims if claim.cluster == cluster}
            query = (
                "--noheader",
                "--all",
                "--array",
                "--states=all",
                "--format=%j|%K|%T|%r",
                f"--name={','.join(numbers)}",
            )
            for line in _ask("squeue", cluster, *query).splitlines():
                name, *rest = line.split("|")
                if name in numbers:
                    index, state, reason = rest
                    found[numbers[name], int(index) if index.isdecimal() else 0] = _state(state, reason)
        return found

    def obituaries(self, claim: Claim, job: str) -> dict[int, str]:
        try:
            lines = _ask(
                "sacct",
                claim.cluster,
                "--noheader",
                "--parsable2",
                "--allocations",
                "--format=JobID,State",
                f"--jobs={job}",
            )
        except SchedulerError:
            return {}
        # A pending task that was cancelled stays PENDING in the database for ever.
        ends = re.findall(r"^\d+(?:_(\d+))?\|([A-Z_]+)", lines, re.MULTILINE)
        return {int(index or 0): state for index, state in ends if state in _ENDED}

    def log(self, ledger: Ledger, claim: Claim, task: int) -> Path:
        job = ledger.job(claim)
        name = (
            f"{job}_{task}_0_log.out" if len(claim.tasks) > 1 else f"{job}_0_log.out"
        )  # An array of one is a plain job.
        return ledger.home(claim.number) / (name if job else "")

    def cancel(self, claim: Claim) -> None:
        _ask("scancel", claim.cluster, f"--name={claim.name}")

    def requeue_self(self) -> None:
        array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
        # The last task's own id is also the array's, and would requeue every task.
        call("scontrol", "requeue", f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"])


def _state(state: str, reason: str) -> TaskState:
    if state in _ENDED:
        return TaskState("ended", state)
    return TaskState("running") if state in ("RUNNING", "COMPLETING") else TaskState("queued", reason)


def _parameters(job: Job) -> dict[str, Any]:
    site = job.site
    options = {"requeue": True, **site.options}
    if site.cluster:
        options["clusters"] = site.cluster
    if job.after:
        options["dependency"] = "afterany:" + ":".join(job.after)
    return {
        "job_name": job.claim.name,
        "account": site.account,
        "partition": site.partition,
        "qos": site.qos,
        "constraint": site.constraint,
        "ntasks_per_node": 1,
        "cpus_per_task": site.cores,
        "mem": site.memory,
        "time": site.minutes,
        "signal_delay_s": min(_WARNING_SECONDS, 15 * site.minutes),
        "array_parallelism": len(job.claim.tasks),
        "stderr_to_stdout": True,
        "wckey": None,
        # Since 22.05 srun may not inherit --cpus-per-task. Without --export it would inherit a site's "NONE".
        "setup": [*site.setup, f"export SRUN_CPUS_PER_TASK={site.cores} SLURM_EXPORT_ENV=ALL"],
        "additional_parameters": options,
    }


@contextmanager
def _fresh_environment() -> Iterator[None]:
    """Hides the job that we may be inside: a new one would inherit its array indices and its memory request."""
    from submitit.helpers import clean_env

    location = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
    with clean_env():
        os.environ.update(location)
        yield


def _config(cluster: str | None = None) -> dict[str, str]:
    text = call("scontrol", *([f"--clusters={cluster}"] if cluster else []), "show", "config")
    return dict(re.findall(r"^(\w+)\s*= (.*)$", text, re.MULTILINE))


def _ask(command: str, cluster: str | None, *arguments: str) -> str:
    """Asks the cluster that has the job, which another one on the same file system would call dead."""
    elsewhere = [f"--clusters={cluster}"] if cluster and cluster != _config()["ClusterName"] else []
    # A user's default filters would hide jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_", "SACCT_"))}
    return call(command, *elsewhere, *arguments, env=env)
