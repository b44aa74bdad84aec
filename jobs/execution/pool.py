"""Runs a list of work on this machine, each piece in a process of its own, within a number of cores and some memory."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_int
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkServerContext
from multiprocessing.process import BaseProcess

from ..work.base import Work, memory_needed
from .events import Advanced, Event, Failed, Outcome, Stopped
from .processes import describe_exit, kill_descendants, worker_context
from .worker import Anchor, run_in_worker

_UNKNOWN_PEAK = 400 * 2**20  # Until a worker of its group has said what it needs.


@dataclass
class _Running:
    work: Work
    process: BaseProcess
    reader: Connection
    number: int
    cores: c_int
    outcome: Outcome | None = None
    killed: bool = False


@dataclass
class Pool:
    anchor: Anchor
    workers: int
    memory: int
    peaks: dict[str, int]  # By Work.group. Raised whenever a worker is seen to need more.
    signals: list[int]  # Once it holds one, the workers save and exit, and no more are started.
    grace: Callable[[], float]  # The seconds that they have for this before they are killed, given those signals.
    _running: list[_Running] = field(default_factory=list)
    _stopping_since: float | None = None

    def run(self, work: Iterable[Work], may_start: Callable[[Work], bool]) -> Iterator[tuple[Work, Event] | None]:
        """Yields what the workers say, and None about twice a second. All work that starts ends with one outcome."""
        waiting = _leaders_first(list(work))
        examples = {each.group: each for each in waiting}.values()
        context = worker_context(module for each in examples for module in each.modules())
        try:
            while waiting or self._running:
                if self.signals or not self.anchor.holds():
                    waiting.clear()
                    self._stop_workers()
                while not self.signals and (chosen := self._take_next(waiting)):
                    if may_start(chosen):
                        self._start(chosen, context)
                self._lend_idle_cores()
                for source, event in self._listen():
                    if isinstance(event, Failed) and event.disk_full:
                        waiting.clear()  # All later work would burn its hours and then fail in the same way.
                    yield source, event
                yield None
        finally:
            while self._running:
                self._stop_workers()
                list(self._listen())

    def _take_next(self, waiting: list[Work]) -> Work | None:
        """The first whose stem no running work is computing, if there is room for it."""
        if len(self._running) >= self.workers:
            return None
        leaders = [running.work for running in self._running]
        under_way = {each.stem.name for each in leaders if each.stem and each.stem.offered and not each.stem_is_ready()}
        for place, work in enumerate(waiting):
            if not (work.stem and work.stem.name in under_way):
                fits = not self._running or self._memory_left() >= self._memory_of(work)
                return waiting.pop(place) if fits else None
        return None

    def _start(self, work: Work, context: ForkServerContext) -> None:
        reader, writer = context.Pipe(duplex=False)
        cores = context.RawValue(c_int, 1)
        number = min(set(range(self.workers)) - {running.number for running in self._running})
        process = context.Process(target=run_in_worker, args=(work, self.anchor, number, cores, writer))
        process.start()
        writer.close()
        self._running.append(_Running(work, process, reader, number, cores))

    def _stop_workers(self) -> None:
        """A worker cannot save or exit while a native call holds the interpreter, so in the end it is killed."""
        self._stopping_since = self._stopping_since or time.monotonic()
        overdue = time.monotonic() - self._stopping_since > self.grace()
        for running in self._running:
            if overdue:
                running.killed = True
                kill_descendants(running.process.pid)
                running.process.kill()
            else:
                running.process.terminate()

    def _memory_of(self, work: Work) -> int:
        return memory_needed(self.peaks.get(work.group, _UNKNOWN_PEAK))

    def _memory_left(self) -> int:
        return self.memory - sum(self._memory_of(running.work) for running in self._running)

    def _lend_idle_cores(self) -> None:
        """To the running cells, for trying candidates side by side. Each helper needs a cell's memory."""
        for place, running in enumerate(self._running):
            cores, spare = divmod(self.workers, len(self._running))
            if place < spare:
                cores += 1
            room = self._memory_left() // len(self._running) // max(1, self._memory_of(running.work))
            running.cores.value = max(1, min(cores, room))

    def _listen(self) -> Iterator[tuple[Work, Event]]:
        """A worker's end is told by its sentinel, since a process that it started may keep its pipe open."""
        if not self._running:
            return
        readers = [running.reader for running in self._running if not running.reader.closed]
        ready = wait([*readers, *(running.process.sentinel for running in self._running)], timeout=0.5)
        for running in list(self._running):
            has_ended = running.process.sentinel in ready
            if has_ended or running.reader in ready:
                yield from ((running.work, event) for event in self._news_of(running))
            if has_ended:
                running.process.join()
                running.reader.close()
                self._running.remove(running)
                yield running.work, running.outcome or self._sudden_end(running)
                running.process.close()

    def _news_of(self, running: _Running) -> Iterator[Event]:
        """All but its outcome, which waits for the process to end."""
        while not running.reader.closed and running.reader.poll():
            try:
                event = running.reader.recv()
            except (EOFError, OSError):
                running.reader.close()
                return
            if isinstance(event, Outcome):
                running.outcome = event
                continue
            if isinstance(event, Advanced):
                group = running.work.group
                self.peaks[group] = max(event.memory, self.peaks.get(group, 0))
            yield event

    def _sudden_end(self, running: _Running) -> Outcome:
        if self.signals or running.killed or running.work.is_done():
            return Stopped(running.killed)
        code = running.process.exitcode or 0
        if code == -signal.SIGKILL:
            return Failed("the worker was killed (SIGKILL), most often for lack of memory; try `resume --memory`")
        return Failed(f"the worker died ({describe_exit(code)})")


def _leaders_first(work: list[Work]) -> list[Work]:
    """In its order, but with work that can only take a stem up put behind the first that can offer it."""
    leaders: dict[str, int] = {}
    for place, each in enumerate(work):
        if each.stem and each.stem.offered:
            leaders.setdefault(each.stem.name, place)

    def order(place: int) -> tuple[int, int]:
        stem = work[place].stem
        leader = leaders.get(stem.name, 0) if stem else 0
        return max(place, leader), -place

    return [work[place] for place in sorted(range(len(work)), key=order)]
