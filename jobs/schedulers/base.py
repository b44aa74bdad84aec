"""What submission and status ask of a batch system."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from ...pipeline.common.errors import InputError
from ..state.ledger import Claim, Ledger
from .sites import Site


class SchedulerError(InputError):
    """The scheduler refused or did not answer. Of a job's state that means "unknown", never "dead"."""


class TaskState(NamedTuple):
    state: Literal["queued", "running", "ended"]
    reason: str = ""


TaskStates = dict[tuple[int, int], TaskState]  # By claim number and task. A task that is not listed has ended.


@dataclass(frozen=True)
class Limits:
    cluster: str | None = None
    array_size: int = 1000


@dataclass(frozen=True)
class Job:
    ledger: Ledger
    claim: Claim
    site: Site
    after: Sequence[str] = ()  # For a report: the jobs that it follows, however they end.

    @property
    def home(self) -> Path:
        return self.ledger.home(self.claim.number)

    @property
    def is_report(self) -> bool:
        return self.claim.tasks == [[]]


class Scheduler(Protocol):
    def check_path(self, root: Path) -> None:
        """Refuses a folder whose name this scheduler would misread."""

    def limits(self, site: Site) -> Limits: ...

    def script(self, job: Job) -> str: ...

    def refusal(self, job: Job) -> str | None:
        """Why the job would be refused now, found without submitting it."""

    def submit(self, job: Job) -> str:
        """The job's id; empty if the script is left for the user to submit."""

    def states(self, ledger: Ledger, claims: Sequence[Claim]) -> TaskStates: ...

    def obituaries(self, claim: Claim, job: str) -> dict[int, str]:
        """How tasks ended, where an accounting database can tell. Never needed."""

    def log(self, ledger: Ledger, claim: Claim, task: int) -> Path: ...

    def cancel(self, claim: Claim) -> None: ...

    def requeue_self(self) -> None: ...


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
