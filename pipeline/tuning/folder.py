"""A tuner's folder. `tuner.pickle` is replaced whole after each timestep, once the states that it names are written."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.atomic import remove_drafts, writing
from ..common.errors import InputError
from . import pickles
from .pickles import Standing
from .states import States
from .users_loop import Question


class TunersFolder:
    def __init__(self, path: str | Path, max_states: int | None) -> None:
        self.path = Path(path).expanduser().absolute()
        self.states = States(max_states, self.path / "states")
        self._file = self.path / "tuner.pickle"
        self._lock = FileLock(self.path / ".lock", timeout=0)
        self._seen: tuple[int, int] | None = None  # The file, as this tuner last read or wrote it.
        try:
            (self.path / "states").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"folder: {self.path} cannot be made: {error.strerror}") from None

    def read(self, question: Question) -> Standing | None:
        self._seen = self._stamp()
        if self._seen is None:
            return None
        try:
            stored = pickle.loads(self._file.read_bytes())
        except Exception as error:
            raise InputError(f"{self._file} cannot be read ({error}); restore it, or tune in a new folder") from error
        stored = pickles.upgraded(stored)
        before, now = _described(pickles.question_in(stored)), _described(question)
        if changes := [f"{key} was {before[key]!r:.200}" for key in now if before[key] != now[key]]:
            raise InputError(f"{self.path} holds another tuning, in which {'; '.join(changes)}. Use a new folder")
        return pickles.standing_in(stored, self.states.named)

    def write(self, question: Question, standing: Standing) -> None:
        stored = pickles.as_stored(question, standing, self.states.written)
        with writing(self._file) as file:
            pickle.dump(stored, file)
        self._seen = self._stamp()
        self.states.remove_all_but(stored["kept"])
        remove_drafts(self._file)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two tuners in one folder would remove each other's states."""
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another tuner is running in {self.path}") from None
        except NotImplementedError:  # Some clusters' file systems have no locks.
            pass
        try:
            if self._stamp() != self._seen:
                raise InputError(f"another tuner has gone on in {self.path}; make this one again, to go on from there")
            yield
        finally:
            self._lock.release()

    def _stamp(self) -> tuple[int, int] | None:
        if not self._file.exists():
            return None
        status = self._file.stat()
        return status.st_size, status.st_mtime_ns


def _described(question: Question) -> dict[str, Any]:
    space = question.space
    described = vars(question) | dict(question.settings)
    del described["settings"]
    return described | {"space": list(space.genes.items()), "start": space.start, "anneal": space.anneal}
