"""What submission and status ask of a batch system."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import psutil

from ...pipeline.common.errors import InputError
from .sites import Site


class SchedulerError(InputError):
    """The scheduler refused or did not answer. Of a job's state that means "unknown", never "dead"."""


class QueueFull(SchedulerError):
    """The job was refused for its number of tasks, so one with fewer may be taken."""


class TaskState(NamedTuple):
    state: Literal["queued", "running", "ended"]
    reason: str = ""
    stuck: bool = False  # Whether the scheduler says that it cannot start as it is, however long it waits.


TaskId = tuple[int, int]  # A job's number in its folder, and an index into its tasks.
TaskStates = dict[TaskId, TaskState]  # A task that is not listed has ended.


@dataclass(frozen=True)
class Limits:
    cluster: str | None = None
    array_size: int = 1000
    min_cores: int = 1  # Of a task.


class Allocation(NamedTuple):
    """What a task is charged for."""

    cores: int
    started: float  # In seconds since the epoch.


def allocation_from(cores: str | None, started: str | None, site: Site) -> Allocation:
    """From the scheduler's environment variables. Without them, it is the site's cores since this process began."""
    return Allocation(int(cores or site.cores), float(started or psutil.Process().create_time()))


class Refusal(NamedTuple):
    reason: str
    certain: bool = True  # If not, the scheduler may well take the job, and keep it waiting.


@dataclass(frozen=True)
class Job:
    """An array, each of whose tasks runs `onmar task ROOT NUMBER INDEX`."""

    root: Path
    number: int
    tasks: int
    name: str  # No other job has it.
    home: Path  # Of its script and logs.
    site: Site
    cluster: str | None = None
    after: Sequence[str] = ()  # The jobs that it follows, however they end.
    id: str = ""  # Once it is submitted, unless the user is to do that.
    heard_from: frozenset[int] = frozenset()  # The tasks that have lately said that they are at work.


class Scheduler(Protocol):
    can_requeue: bool  # Whether a task can, at least at most sites.
    kill_seconds: int  # Between SIGTERM and SIGKILL, unless the site has changed it.

    def check(self, root: Path, site: Site) -> None:
        """Refuses a folder whose name this scheduler would misread, and options by which onmar would lose its jobs."""

    def cautions(self) -> list[str]:
        """Of what in the user's environment would not have the effect that they expect."""

    def limits(self, site: Site) -> Limits: ...

    def places_left(self, site: Site) -> int | None:
        """How many more tasks the user may queue, where the scheduler says so and `refusal` cannot find it out."""

    def script(self, job: Job) -> str: ...

    def refusal(self, job: Job) -> Refusal | None:
        """Why the job would be refused now, found without submitting it."""

    def submit(self, job: Job) -> str:
        """The job's id; empty if the script is left for the user to submit."""

    def states(self, jobs: Sequence[Job]) -> TaskStates: ...

    def obituaries(self, job: Job) -> dict[int, str]:
        """How tasks ended, where that can be told. FAILED and COMPLETED mean that the script ended by itself."""

    def log(self, job: Job, task: int) -> Path: ...

    def cancel(self, job: Job) -> None: ...

    def allocation(self, site: Site) -> Allocation:
        """Inside a task. A site that gives out whole nodes charges for more cores than were asked for."""

    def warning_time(self) -> float | None:
        """Inside a task: when it must stop for its time limit, if the scheduler will send no signal to say so."""

    def requeue_self(self) -> None: ...

    def gpu_models(self, site: Site) -> str:
        """Any text that names the GPUs that a task at this site could get."""


def call(*command: str, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, env=env, cwd=cwd)
    except FileNotFoundError:
        raise SchedulerError(f"{command[0]} was not found: this machine is not part of that kind of cluster") from None
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{command[0]} did not answer within two minutes") from None
    if done.returncode:
        raise SchedulerError(f"{command[0]} failed: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout
