"""Runs a list of cells on this machine, each in a process of its own, within a number of cores and some memory."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_int
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.sharing import Stem, can_lead, find_stem, stem_of
from .events import Advanced, Event, Failed, Finished, Outcome, Stopped
from .processes import STOP_SIGNALS, worker_context

_MEMORY_MARGIN = 1.25


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Collects them, in place of dying of them."""
    received: list[int] = []
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    for number, handler in before.items():
        if not (number == signal.SIGHUP and handler is signal.SIG_IGN):  # Under nohup.
            signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def memory_needed(peak: int) -> int:
    return int(peak * _MEMORY_MARGIN)


def _work(*arguments: object) -> None:
    from .worker import work  # The pool itself has no use for the scientific libraries.

    work(*arguments)  # type: ignore[arg-type]


def _leaders_first(cells: list[Cell]) -> list[Cell]:
    """In their order, but with a cell that can only take a stem up put behind the first that can offer it."""
    leaders = {
        stem_of(cell): place
        for place, cell in reversed(list(enumerate(cells)))
        if stem_of(cell) and can_lead(cell.approach)
    }
    order = sorted(range(len(cells)), key=lambda place: (max(place, leaders.get(stem_of(cells[place]), 0)), -place))
    return [cells[place] for place in order]


@dataclass
class _Running:
    cell: Cell
    process: BaseProcess
    cores: c_int
    stem: Stem | None  # One that it will offer to others.
    outcome: Outcome | None = None


@dataclass
class Pool:
    folder: Folder
    manifest: Manifest
    workers: int
    memory: int
    peaks: dict[str, int]  # A cell's memory, by Cell.pair. Raised whenever a worker is seen to need more.
    signals: list[int]  # Once it holds one, the workers save and exit, and no more are started.
    _running: dict[Connection, _Running] = field(default_factory=dict)

    def run(self, cells: Iterable[Cell], may_start: Callable[[Cell], bool]) -> Iterator[tuple[Cell, Event] | None]:
        """Yields what the workers say, and None about twice a second. Every cell started ends with one outcome."""
        waiting = _leaders_first(list(cells))
        context = worker_context(self.manifest.experiment.setups.values())
        try:
            while waiting or self._running:
                if self.signals:
                    waiting.clear()
                    for running in self._running.values():
                        running.process.terminate()
                while cell := self._next(waiting):
                    waiting.remove(cell)
                    if may_start(cell):
                        reader, writer = context.Pipe(duplex=False)
                        cores = context.RawValue(c_int, 1)
                        process = context.Process(target=_work, args=(self.folder, cell, self.manifest, cores, writer))
                        process.start()
                        writer.close()
                        stem = (
                            find_stem(self.folder, cell, self.manifest)
                            if stem_of(cell) and can_lead(cell.approach)
                            else None
                        )
                        self._running[reader] = _Running(cell, process, cores, stem)
                self._lend_idle_cores()
                for cell, event in self._listen():
                    if isinstance(event, Failed) and event.disk_full:
                        waiting.clear()  # Every later cell would burn its hours and then fail in the same way.
                    yield cell, event
                yield None
        finally:
            for running in self._running.values():
                running.process.terminate()
            for running in self._running.values():
                running.process.join()

    def _next(self, waiting: list[Cell]) -> Cell | None:
        """The first cell that no running one is computing a stem for, if there is room for it."""
        if len(self._running) >= self.workers:
            return None
        under_way = {
            running.stem.name for running in self._running.values() if running.stem and not running.stem.path.exists()
        }
        cell = next((cell for cell in waiting if stem_of(cell) not in under_way), None)
        return cell if cell and (not self._running or self._memory_left() >= self._memory_of(cell)) else None

    def _memory_of(self, cell: Cell) -> int:
        return memory_needed(self.peaks.get(cell.pair, 0))

    def _memory_left(self) -> int:
        return self.memory - sum(self._memory_of(running.cell) for running in self._running.values())

    def _lend_idle_cores(self) -> None:
        """To the running cells, for trying candidates side by side. Each helper needs a cell's memory."""
        for index, running in enumerate(self._running.values()):
            cores, extra = divmod(self.workers, len(self._running))
            room = self._memory_left() // len(self._running) // max(1, self._memory_of(running.cell))
            running.cores.value = max(1, min(cores + (index < extra), room))

    def _listen(self) -> Iterator[tuple[Cell, Event]]:
        for reader in wait(list(self._running), timeout=0.5) if self._running else ():
            assert isinstance(reader, Connection)
            running = self._running[reader]
            try:
                event = reader.recv()
            except (EOFError, OSError):
                reader.close()
                running.process.join()
                del self._running[reader]
                yield running.cell, running.outcome or self._sudden_end(running)
                running.process.close()
                continue
            if isinstance(event, Finished | Stopped | Failed):
                running.outcome = event
                continue
            if isinstance(event, Advanced):
                self.peaks[running.cell.pair] = max(event.memory, self.peaks.get(running.cell.pair, 0))
            yield running.cell, event

    def _sudden_end(self, running: _Running) -> Outcome:
        if self.signals or self.folder.is_done(running.cell):
            return Stopped(saved_progress=False)
        code = running.process.exitcode or 0
        if code == -signal.SIGKILL:
            return Failed("the worker was killed (SIGKILL), most often for lack of memory; try `resume --memory`")
        return Failed(f"the worker died ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})")
