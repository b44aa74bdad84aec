"""The ledger in DIR/jobs: which array, or which local run, answers for which work.

Claims are numbered and never change. Whoever wants work reads all claims, then creates the next number; the file
system lets only one process do so, and the loser looks again. So no work is started twice, with no lock to go stale.
A piece of work belongs to the last claim that names it.
"""

import json
import os
import socket
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import psutil

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from ...pipeline.storage.folder import Folder
from ..schedulers.base import Job
from ..schedulers.sites import Site

FORMAT = 2
HEARTBEAT_SECONDS = 20
_SILENCE_SECONDS = 180  # Allows for NFS's attribute cache, and for clocks that differ a little.


class DamagedClaim(InputError):
    pass


@dataclass(frozen=True)
class Claim:
    number: int
    tasks: list[list[str]]  # The names of each task's work, in the order to start it.
    site: dict[str, Any] | None = None  # None for `onmar run`.
    cluster: str | None = None
    report: bool = False  # Whether a report is to follow.
    seconds: dict[str, float] = field(default_factory=dict)  # Estimated, by Work.kind.
    memory: dict[str, int] = field(default_factory=dict)  # Estimated, by Work.group.
    root: str | None = None  # The folder that its tasks write to. Format 1 does not say.
    # The job's name. It finds the job even if the submitter died before learning its id, and no other job has it.
    name: str = field(default_factory=lambda: f"onmar-{uuid.uuid4().hex[:9]}")
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    pid_started: float = field(default_factory=lambda: psutil.Process().create_time())

    @property
    def label(self) -> str:
        """In the log of a failure. A number could come again, once claims have been deleted."""
        return self.name if self.root else str(self.number)


@dataclass
class Notes:
    """What one task says of itself."""

    running: dict[str, float] = field(default_factory=dict)  # The share of its steps that each has done, by name.
    finished: dict[str, tuple[int, float]] = field(default_factory=dict)  # How many, and their seconds, by Work.kind.
    memory: dict[str, int] = field(default_factory=dict)  # The peak, by Work.group.
    warnings: list[str] = field(default_factory=list)
    ended: bool = False
    stalled: bool = False  # Whether its last time limit came before any progress was saved.
    out_of_time: bool = False  # Whether it stopped for its time limit and could not be requeued.
    core_seconds: float = 0.0  # Its cores times its wall time, over all of its attempts.
    closed: str | None = None  # Why it chose to begin no more cells, as `Admission` says.


@dataclass(frozen=True)
class Ledger:
    folder: Folder

    def home(self, number: int) -> Path:
        """Of a claim's script, logs and notes."""
        return self.folder.root / "jobs" / f"{number:04d}"

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in (self.folder.root / "jobs").glob("*.json") if path.stem.isdecimal())

    def last_home(self) -> int:
        """A home outlives a claim that was deleted, and its number is not used again."""
        homes = (self.folder.root / "jobs").glob("*/")
        return max((int(home.name) for home in homes if home.name.isdecimal()), default=0)

    def claims(self, after: int = 0) -> list[Claim]:
        return [self.claim(number) for number in self.numbers() if number > after]

    def claim(self, number: int) -> Claim:
        path = self.home(number).with_suffix(".json")
        try:
            record = json.loads(path.read_text())
            if record.pop("format") > FORMAT:
                raise InputError(f"{path} was written by a newer onmar")
            return Claim(**record)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            job = self.job_id(number)
            first = f"If job {job} is still in the queue, cancel it. Then delete" if job else "Delete"
            raise DamagedClaim(f"{path} is damaged ({error}). {first} that file; no result is lost.") from None

    def add(self, claim: Claim) -> bool:
        """False if another process took that number first."""
        text = json.dumps({"format": FORMAT, **asdict(claim)})
        try:
            atomic.write_text(self.home(claim.number).with_suffix(".json"), text, exclusive=True)
        except FileExistsError:
            return False
        return True

    def whereabouts(self, claim: Claim) -> Literal["here", "moved", "copied"]:
        """What has become of the folder since the claim was made in it."""
        if claim.root is None:
            return "here"
        original = Ledger(Folder(Path(claim.root)))
        try:
            if original.folder.root.samefile(self.folder.root):
                return "here"
            return "copied" if original.claim(claim.number).name == claim.name else "moved"
        except (FileNotFoundError, NotADirectoryError):
            return "moved"
        except (OSError, InputError):  # It is there, and may be another user's.
            return "copied"

    def settle(self, claim: Claim, job: str) -> None:
        """Records that submission is over: with the job's id, or with nothing if there is none."""
        atomic.write_text(self.home(claim.number) / "job-id", job)

    def job_id(self, number: int) -> str | None:
        """None until the claim is settled."""
        path = self.home(number) / "job-id"
        if not path.exists():
            return None
        text = path.read_text(errors="replace")
        return text if text.isascii() and text.isprintable() else ""

    def note_refusal(self, claim: Claim, warning: str) -> None:
        """For `status`, since the command that was refused may have run inside a job."""
        with suppress(OSError):
            atomic.write_text(self.home(claim.number) / "refusal", warning)

    def refusal(self, claim: Claim) -> str:
        return _text(self.home(claim.number) / "refusal")

    def note_cancelled(self, claim: Claim, tasks: Iterable[int]) -> None:
        """Schedulers soon forget how a job ended."""
        indices = sorted({*tasks, *self.cancelled(claim)})
        with suppress(OSError):
            atomic.write_text(self.home(claim.number) / "cancelled", " ".join(map(str, indices)))

    def cancelled(self, claim: Claim) -> set[int]:
        return {int(word) for word in _text(self.home(claim.number) / "cancelled").split() if word.isdecimal()}

    def job(self, claim: Claim) -> Job:
        """A submitted claim, as its scheduler knows it."""
        tasks = range(len(claim.tasks))
        at_work = [task for task in tasks if self.heard_from(claim, task) and not self.notes(claim, task).ended]
        return Job(
            root=self.folder.root,
            number=claim.number,
            tasks=len(tasks),
            name=claim.name,
            home=self.home(claim.number),
            site=Site.model_validate(claim.site),
            cluster=claim.cluster,
            id=self.job_id(claim.number) or "",
            heard_from=frozenset(at_work),
        )

    def notes(self, claim: Claim, task: int) -> Notes:
        return read_notes(self._notes_path(claim, task))

    def write_notes(self, claim: Claim, task: int, notes: Notes) -> None:
        atomic.write_text(self._notes_path(claim, task), json.dumps(asdict(notes)))

    def has_started(self, claim: Claim, task: int) -> bool:
        return self._notes_path(claim, task).exists()

    def heard_from(self, claim: Claim, task: int) -> bool:
        return _is_fresh(self._notes_path(claim, task))

    def owner_is_alive(self, claim: Claim) -> bool:
        """Of the process that made the claim. One on another machine is alive for as long as it keeps writing."""
        if claim.host != socket.gethostname():
            return _is_fresh(self.home(claim.number).with_suffix(".json")) or self.heard_from(claim, 0)
        try:
            process = psutil.Process(claim.pid)
            return abs(process.create_time() - claim.pid_started) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def _notes_path(self, claim: Claim, task: int) -> Path:
        return self.home(claim.number) / f"task-{task}.json"


def read_notes(path: Path) -> Notes:
    try:
        return Notes(**json.loads(path.read_text()))
    except (OSError, ValueError, TypeError):  # On NFS a file that was just replaced can be stale, not missing.
        return Notes()


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _is_fresh(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime < _SILENCE_SECONDS
