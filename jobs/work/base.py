"""What planning and execution ask of a piece of work, and what it may ask of the process that runs it."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

Exists = Callable[[str], bool]  # Whether there is a file at a path.


class Range(NamedTuple):
    """From a gate that searches as seldom as it can to one that searches as often."""

    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Range":
        return cls(value, value)

    @classmethod
    def total(cls, ranges: Iterable["Range"]) -> "Range":
        low = high = 0.0
        for each in ranges:
            low += each.low
            high += each.high
        return cls(low, high)

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)

    def plus(self, amount: float) -> "Range":
        return Range(self.low + amount, self.high + amount)


@dataclass(frozen=True)
class Estimate:
    seconds: Range  # Less what it takes up from other work.
    seconds_alone: Range
    memory: int
    disk: int = 0
    caveat: str = ""  # Why it may be far off.
    evaluations_disk: int = 0  # Besides `disk`, if its evaluations are kept.
    searching_share: float = 0  # Of its time, where it searches most.


def memory_needed(peak: int) -> int:
    """For work that has been seen to use `peak` bytes."""
    return int(1.25 * peak)


class Stem(NamedTuple):
    """A beginning that several pieces of work have in common. One computes it, and the others take it up."""

    name: str
    offered: bool  # Whether this one can be the one that computes it.


class Worker(Protocol):
    def cores(self) -> int:
        """That the work may use just now."""

    def advanced(self, steps: int) -> None:
        """Says how many of its steps are done."""

    def saved(self) -> None:
        """Says that a later attempt would start further on than this one did."""

    def warn(self, message: str) -> None: ...

    def count_as(self, seconds: float) -> None:
        """Says what the work cost in all, with earlier attempts and the help of other cores."""

    def on_stop(self, save: Callable[[], None]) -> None:
        """`save` is called, from another thread, before the process ends for a signal or an error."""

    def undisturbed(self) -> AbstractContextManager[None]:
        """Puts a stop off until the block is complete."""

    def writing(self) -> AbstractContextManager[None]:
        """As `undisturbed`, but it stops the work instead if the folder has been moved."""


class Work(Protocol):
    noun: ClassVar[str]

    @property
    def name(self) -> str:
        """In claims and messages, and the path of its log below `failures/`."""

    @property
    def group(self) -> str:
        """Work of one group reads the same data, and needs about the same memory."""

    @property
    def kind(self) -> str:
        """Work of one kind takes about the same time."""

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        """Looks for its done marker. Whoever asks about much work passes an `exists` that lists each folder once."""

    def estimate(self, seconds: float) -> Estimate:
        """May run the user's code for about `seconds`, so it is called in a process of its own."""

    def run(self, worker: Worker) -> None:
        """From where an earlier attempt stopped, to its done marker."""

    @property
    def steps(self) -> int:
        return 1

    @property
    def stem(self) -> Stem | None:
        return None

    @property
    def family(self) -> str:
        """Work that shares a stem runs in one task, where it waits for the stem and does not compute it twice."""
        stem = self.stem
        return stem.name if stem else self.name

    @property
    def round(self) -> int | None:
        """A cell's run. Such work is done round by round, by whichever task is free, and only within the cap."""
        return None

    def damaged_marker(self, exists: Exists) -> Path | None:
        """Of work that is not done: its marker, if that is there but not whole."""
        return None

    def stem_is_ready(self) -> bool:
        return False

    def uses_a_plugin(self) -> bool:
        return False

    def modules(self) -> Sequence[str]:
        """Those that are slow to import, and safe to import once before the workers are forked."""
        return ()

    def check_inputs(self) -> None:
        """Raises InputError if what it reads is damaged. A task calls it before it starts a worker."""
        return None


class Listing:
    """An `exists` for many paths at one moment. On Lustre, listing a folder beats asking file by file."""

    def __init__(self) -> None:
        self._names: dict[str, frozenset[str]] = {}

    def __call__(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if folder not in self._names:
            try:
                self._names[folder] = frozenset(os.listdir(folder))  # noqa: PTH208 (text is quicker than paths)
            except (FileNotFoundError, NotADirectoryError):
                self._names[folder] = frozenset()
        return name in self._names[folder]
