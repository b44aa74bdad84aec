"""What a worker tells its pool."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advanced:
    timesteps: int  # Done so far, over all phases.
    memory: int


@dataclass(frozen=True)
class Warned:
    message: str


@dataclass(frozen=True)
class Finished:
    seconds: float  # That this worker took, which leaves out what it took up from a checkpoint or another cell.


@dataclass(frozen=True)
class Stopped:
    saved_progress: bool  # Whether the cell's checkpoint is further on than when this worker started.


@dataclass(frozen=True)
class Failed:
    cause: str
    traceback: str = ""
    disk_full: bool = False


Outcome = Finished | Stopped | Failed
Event = Advanced | Warned | Outcome
