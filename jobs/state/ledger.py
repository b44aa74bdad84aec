"""The ledger in DIR/jobs: which array, or which local run, answers for which cells.

Claims are numbered and never change. Whoever wants cells reads all claims, then creates the next number; the file
system lets only one process do so, and the loser looks again. So no cell is started twice, with no lock to go stale.
A cell belongs to the last claim that names it.
"""

import json
import os
import socket
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder

FORMAT = 1
HEARTBEAT_SECONDS = 20
_SILENCE_SECONDS = 180  # Allows for NFS's attribute cache, and for clocks that differ a little.


@dataclass(frozen=True)
class Claim:
    number: int
    tasks: list[list[str]]  # Each task's cells, in the order to start them. A chained report is one task with none.
    site: dict[str, Any] | None = None  # None for `onmar run`.
    cluster: str | None = None
    report: bool = False  # Whether a report is to follow.
    seconds: dict[str, float] = field(default_factory=dict)  # Estimated for a cell, by `kind_of`.
    memory: dict[str, int] = field(default_factory=dict)  # Estimated for a cell, by Cell.pair.
    # The job's name. It finds the job even if the submitter died before learning its id, and no other job has it.
    name: str = field(default_factory=lambda: f"onmar-{uuid.uuid4().hex[:9]}")
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    pid_started: float = field(default_factory=lambda: psutil.Process().create_time())


@dataclass
class Notes:
    """What one task says of itself."""

    running: dict[str, float] = field(default_factory=dict)  # The share of its timesteps that each cell has done.
    finished: dict[str, tuple[int, float]] = field(default_factory=dict)  # Cells and their seconds, by `kind_of`.
    memory: dict[str, int] = field(default_factory=dict)  # A cell's peak, by Cell.pair.
    warnings: list[str] = field(default_factory=list)
    ended: bool = False


def kind_of(cell: Cell) -> str:
    """Cells of one kind cost about the same."""
    return f"{cell.pair}/{cell.approach}"


@dataclass(frozen=True)
class Ledger:
    folder: Folder

    def home(self, number: int) -> Path:
        """Of a claim's script, logs and notes."""
        return self.folder.root / "jobs" / f"{number:04d}"

    def claims(self, after: int = 0) -> list[Claim]:
        numbers = sorted(int(path.stem) for path in (self.folder.root / "jobs").glob("*.json") if path.stem.isdecimal())
        return [self.claim(number) for number in numbers if number > after]

    def claim(self, number: int) -> Claim:
        path = self.home(number).with_suffix(".json")
        try:
            record = json.loads(path.read_text())
            if record.pop("format") > FORMAT:
                raise InputError(f"{path} was written by a newer onmar")
            return Claim(**record)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}); once its jobs have ended, delete it") from None

    def add(self, claim: Claim) -> bool:
        """False if another process took that number first."""
        text = json.dumps({"format": FORMAT, **asdict(claim)})
        try:
            atomic.write_text(self.home(claim.number).with_suffix(".json"), text, exclusive=True)
        except FileExistsError:
            return False
        return True

    def settle(self, claim: Claim, job: str) -> None:
        """Records that submission is over: with the job's id, or with nothing if there is none."""
        atomic.write_text(self.home(claim.number) / "job-id", job)

    def job(self, claim: Claim) -> str | None:
        """None until the claim is settled."""
        path = self.home(claim.number) / "job-id"
        return path.read_text() if path.exists() else None

    def notes(self, claim: Claim, task: int) -> Notes:
        try:
            return Notes(**json.loads(self._notes_path(claim, task).read_text()))
        except (OSError, ValueError):  # On NFS a file that was just replaced can be stale rather than missing.
            return Notes()

    def write_notes(self, claim: Claim, task: int, notes: Notes) -> None:
        atomic.write_text(self._notes_path(claim, task), json.dumps(asdict(notes)))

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


def _is_fresh(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime < _SILENCE_SECONDS
