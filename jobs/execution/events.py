"""What a worker tells its pool."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advanced:
    steps: int  # Done so far.
    memory: int


@dataclass(frozen=True)
class Saved:
    """A later attempt would start further on than this one did."""


@dataclass(frozen=True)
class Warned:
    message: str


@dataclass(frozen=True)
class Finished:
    seconds: float  # Over all attempts, and without what it took up from other work.


@dataclass(frozen=True)
class Stopped:
    killed: bool = False  # Whether it did not stop by itself in time, and lost what it had not saved.


@dataclass(frozen=True)
class Failed:
    cause: str
    details: str = ""
    disk_full: bool = False


Outcome = Finished | Stopped | Failed
Event = Advanced | Saved | Warned | Outcome
