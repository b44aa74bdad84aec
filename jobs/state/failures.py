"""The record of work that failed: a log for people, whose first two lines `status` reads."""

from pathlib import Path
from typing import NamedTuple

from ...pipeline.common import atomic
from ...pipeline.storage.folder import Folder
from ..work.base import Work
from .ledger import Claim

# Lines that the scheduler and submitit add to a task's log, after what went wrong.
_NOT_THE_CAUSE = ("srun:", "slurmstepd", "submitit ")


class Failure(NamedTuple):
    cause: str
    claim: str  # The label of the one under which it happened.
    log: Path


def failure_path(folder: Folder, work: Work) -> str:
    return f"{folder.root}/failures/{work.name}.log"


def write_failure(folder: Folder, work: Work, claim: Claim, cause: str, where: str, details: str) -> None:
    text = f"cause: {cause}\nclaim: {claim.label}\n{work.noun}: {work.name}\nwhere: {where}\n\n{details}"
    atomic.write_text(Path(failure_path(folder, work)), text)


def read_failure(folder: Folder, work: Work) -> Failure | None:
    log = Path(failure_path(folder, work))
    try:
        cause, claim = (line.partition(": ")[2] for line in log.read_text().splitlines()[:2])
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return Failure(cause, claim, log)


def forget_failure(folder: Folder, work: Work) -> None:
    Path(failure_path(folder, work)).unlink(missing_ok=True)


def failure_to_start(claim: Claim, log: Path, ending: str) -> Failure | None:
    """For a task that ended without a word from onmar. None if it was stopped from outside."""
    if ending not in ("", "FAILED", "COMPLETED"):
        return None
    if not log.is_file():
        cause = "the task could not write its log; the compute nodes must be able to write to this folder"
        return Failure(cause, claim.label, log.parent) if ending == "FAILED" else None
    text = log.read_text(errors="replace")
    if "CANCELLED AT" in text:
        return None
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith(_NOT_THE_CAUSE)]
    said = f"its log ends: {lines[-1]}" if lines else "its log is empty"
    hint = "; check the site's `setup` lines" if claim.site and claim.site["setup"] else ""
    return Failure(f"the task ended before onmar started work ({said}){hint}", claim.label, log)
