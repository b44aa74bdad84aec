"""SLURM: submitit submits, and squeue alone says what is alive."""

import os
import re
import runpy
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import some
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
from .sites import FROM_ENVIRONMENT, RESERVED, Site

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
# A trial submission asks when the job would start, so it also fails while nodes are drained or reserved.
_NO_NODE_NOW = re.compile(r"node configuration is not available|node not available|nodes are busy", re.IGNORECASE)
_QUEUE_FULL = re.compile(r"MaxSubmitJob|GrpSubmitJob")
# The reasons for waiting that lie in the job's own request.
_STUCK = re.compile(
    r"DependencyNeverSatisfied|BadConstraints|Invalid(Account|QOS)|Partition(Config|NodeLimit|TimeLimit)"
    r"|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)"
)


def _run_task(root: str, number: int, index: int) -> None:
    """Runs `onmar task`. The jobs in a queue name this function, so it must keep its name and its place."""
    sys.argv = ["onmar", "task", root, str(number), str(index)]
    try:
        runpy.run_module("onmar.jobs", run_name="__main__")
    except SystemExit as ended:
        if ended.code:
            raise


class Slurm:
    can_requeue = True
    kill_seconds = 30

    def check(self, root: Path, site: Site) -> None:
        for name in site.options:
            meant = sorted(option for option in RESERVED if len(name) > 1 and option.startswith(name))
            if meant:
                raise InputError(f"site option {name!r}: sbatch would read it as {meant[0]}, which is set by onmar")
        odd = re.search(r"[%\\\x00-\x1f]", str(root))
        if odd:
            raise InputError(
                f"SLURM would misread the {odd[0]!r} in {root} as part of a log's name; choose another folder"
            )

    def cautions(self) -> list[str]:
        read = {name for names in FROM_ENVIRONMENT.values() for name in names}
        ignored = sorted(name for name, value in os.environ.items() if name.startswith("SBATCH_") and value)
        ignored = [name for name in ignored if name not in read]
        if not ignored:
            return []
        return [
            f"onmar does not pass {some(ignored, 10)} on to sbatch. Put what you need in the site file's [options]."
        ]

    def limits(self, site: Site) -> Limits:
        config = _config(site.cluster)
        sizes = [
            config.get("MaxArraySize", "1001"),
            *re.findall(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", "")),
        ]
        return Limits(config["ClusterName"], max(1, min(map(int, sizes))))

    def places_left(self, site: Site) -> int | None:
        return None

    def script(self, job: Job) -> str:
        from submitit.slurm.slurm import _make_sbatch_string

        command = shlex.join([sys.executable, "-u", "-m", "submitit.core._submit", str(job.home)])
        array = job.tasks if job.tasks > 1 else None
        return _make_sbatch_string(command, job.home, map_count=array, **_parameters(job))

    def refusal(self, job: Job) -> Refusal | None:
        try:
            with _fresh_environment():
                call("sbatch", "--test-only", stdin=self.script(job))
        except SchedulerError as error:
            if _NO_NODE_NOW.search(str(error)) and _a_fitting_node_is_out(job.site):
                return Refusal(f"nodes are drained or down, so a job may have to wait ({error})", certain=False)
            return Refusal(str(error))
        return None

    def submit(self, job: Job) -> str:
        import submitit

        roots, numbers = [str(job.root)] * job.tasks, [job.number] * job.tasks
        try:
            executor = submitit.SlurmExecutor(job.home)
            executor.update_parameters(**_parameters(job))
            with _fresh_environment():
                tasks = executor.map_array(_run_task, roots, numbers, range(job.tasks))
        except RuntimeError as error:
            kind = QueueFull if _QUEUE_FULL.search(str(error)) else SchedulerError
            raise kind(f"sbatch failed: {' '.join(str(error).split())}") from None
        return tasks[0].job_id.split("_")[0]

    def states(self, jobs: Sequence[Job]) -> TaskStates:
        found: TaskStates = {}
        for cluster in {job.cluster for job in jobs}:
            numbers = {job.name: job.number for job in jobs if job.cluster == cluster}
            options = "--noheader", "--all", "--array", "--states=all", "--format=%j|%K|%T|%r"
            for line in _ask("squeue", cluster, *options, f"--name={','.join(numbers)}").splitlines():
                name, *rest = line.split("|")
                if name in numbers:
                    index, state, reason = rest
                    found[numbers[name], int(index) if index.isdecimal() else 0] = _state(state, reason)
        return found

    def obituaries(self, job: Job) -> dict[int, str]:
        options = "--noheader", "--parsable2", "--allocations", "--format=JobID,State"
        try:
            lines = _ask("sacct", job.cluster, *options, f"--jobs={job.id}")
        except SchedulerError:
            return {}
        # A pending task that was cancelled stays PENDING in the database for ever.
        ends = re.findall(r"^\d+(?:_(\d+))?\|([A-Z_]+)", lines, re.MULTILINE)
        return {int(index or 0): state for index, state in ends if state in _ENDED}

    def log(self, job: Job, task: int) -> Path:
        element = f"{job.id}_{task}" if job.tasks > 1 else job.id  # An array of one is a plain job.
        return job.home / f"{element}_0_log.out"

    def cancel(self, job: Job) -> None:
        _ask("scancel", job.cluster, f"--name={job.name}")

    def allocation(self, site: Site) -> Allocation:
        return allocation_from(os.environ.get("SLURM_CPUS_ON_NODE"), os.environ.get("SLURM_JOB_START_TIME"), site)

    def warning_time(self) -> float | None:
        return None

    def requeue_self(self) -> None:
        array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
        # The last task's own id is also the array's, and would requeue every task.
        _ask("scontrol", None, "requeue", f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"])

    def gpu_models(self, site: Site) -> str:
        """The types that the site asks for, by name or by a constraint. Failing that, all that its partition has."""
        offered = _nodes(site, "%G")
        features = re.findall(r"\w+", site.constraint or "")
        types = site.gpu_types() or [feature for feature in features if feature.lower() in offered.lower()]
        return " ".join(types) or f"{offered} {' '.join(features)}"


def _a_fitting_node_is_out(site: Site) -> bool:
    """Whether a node with enough cores and memory is drained, down or reserved. A large cluster always has some out."""
    for state, cores, megabytes in re.findall(r"(\S+) (\d+)\+? (\d+)", _nodes(site, "%t %c %m")):
        is_out = not re.fullmatch(r"idle|mix|alloc|comp", state.rstrip("~#-"))
        if is_out and int(cores) >= site.cores and int(megabytes) * 2**20 >= (site.memory_bytes or 0):
            return True
    return False


def _nodes(site: Site, columns: str) -> str:
    """Those columns of sinfo, for the site's partition. Empty if sinfo cannot say."""
    partition = [f"--partition={site.partition}"] if site.partition else []
    try:
        return _ask("sinfo", site.cluster, "--noheader", "--exact", f"--format={columns}", *partition)
    except SchedulerError:
        return ""


def _state(state: str, reason: str) -> TaskState:
    if state in _ENDED:
        return TaskState("ended", state)
    if state in ("RUNNING", "COMPLETING"):
        return TaskState("running")
    return TaskState("queued", reason, stuck=bool(_STUCK.match(reason)))


def _parameters(job: Job) -> dict[str, Any]:
    site = job.site
    options = {"requeue": True, **site.options}
    if site.cluster and not _is_local(site.cluster):
        options["clusters"] = site.cluster
    if job.after:
        options["dependency"] = "afterany:" + ":".join(job.after)
    return {
        "job_name": job.name,
        "account": site.account,
        "partition": site.partition,
        "qos": site.qos,
        "constraint": site.constraint,
        "ntasks_per_node": 1,
        "cpus_per_task": site.cores,
        "mem": site.memory_of_a_task,
        "time": site.minutes,
        "signal_delay_s": site.warning_seconds,
        "array_parallelism": job.tasks,
        "stderr_to_stdout": True,
        "wckey": None,
        # Since 22.05 srun may not inherit --cpus-per-task. Without --export it would inherit a site's "NONE".
        "setup": [*site.setup, f"export SRUN_CPUS_PER_TASK={site.cores} SLURM_EXPORT_ENV=ALL"],
        "additional_parameters": options,
    }


def _is_local(cluster: str) -> bool:
    """Naming a cluster needs an accounting database, which a job for this one can do without."""
    try:
        return cluster == _config()["ClusterName"]
    except SchedulerError:
        return False


@contextmanager
def _fresh_environment() -> Iterator[None]:
    """Hides the job that we may be inside: a new one would inherit its array indices and its memory request."""
    from submitit.helpers import clean_env

    location = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
    with clean_env():
        os.environ.update(location)
        yield


def _config(cluster: str | None = None) -> dict[str, str]:
    text = _ask("scontrol", cluster, "show", "config")
    return dict(re.findall(r"^(\w+)\s*= (.*)$", text, re.MULTILINE))


def _ask(command: str, cluster: str | None, *arguments: str) -> str:
    """Asks the cluster that has the job, which another one on the same file system would call dead."""
    elsewhere = [f"--clusters={cluster}"] if cluster and cluster != _config()["ClusterName"] else []
    # A user's default filters would hide jobs, and their default cluster would answer in place of this one.
    hidden = "SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SLURM_CLUSTERS"
    env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return call(command, *elsewhere, *arguments, env=env)
