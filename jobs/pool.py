"""Runs a list of cells on this machine, each in a process of its own, within a number of cores and some memory."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from ..pipeline.cell import Cell
from ..pipeline.folder import Folder
from ..pipeline.manifest import Manifest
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


@dataclass
class _Running:
    cell: Cell
    process: BaseProcess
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
        waiting = deque(cells)
        context = worker_context(self.manifest.experiment.setups.values())
        try:
            while waiting or self._running:
                if self.signals:
                    waiting.clear()
                    for running in self._running.values():
                        running.process.terminate()
                while waiting and self._has_room(waiting[0]):
                    cell = waiting.popleft()
                    if may_start(cell):
                        reader, writer = context.Pipe(duplex=False)
                        process = context.Process(target=_work, args=(*self._brief(cell), writer))
                        process.start()
                        writer.close()
                        self._running[reader] = _Running(cell, process)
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

    def _brief(self, cell: Cell) -> tuple[object, ...]:
        manifest = self.manifest
        interval = 60 * manifest.experiment.checkpoint_minutes
        return self.folder, cell, manifest.setups[cell.pair], manifest.prepared[cell.pair], interval

    def _has_room(self, cell: Cell) -> bool:
        cells = [cell, *(running.cell for running in self._running.values())]
        needed = sum(memory_needed(self.peaks.get(each.pair, 0)) for each in cells)
        return len(cells) == 1 or (len(cells) <= self.workers and needed <= self.memory)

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
