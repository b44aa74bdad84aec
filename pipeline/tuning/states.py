"""The user's states, of which only the latest few need be in memory."""

import ctypes
import gc
import shutil
import sys
import tempfile
import uuid
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..common.atomic import writing
from ..common.errors import InputError
from . import packing
from .functions import copied

_SUFFIX = ".state"
_LARGE = 2**24  # Bytes. A collection takes about as long as writing so many.


class Kept:
    """One state, as `save` gave it. It is in memory, in a file, or in both."""

    def __init__(self, saved: Any, file: Path | None = None) -> None:
        self.saved = saved
        self.file = file
        self.is_in_memory = file is None


class States:
    """A state lasts for as long as something refers to its `Kept`."""

    def __init__(self, most: int | None, folder: Path | None = None) -> None:
        self.most = most
        self._folder = folder
        self._is_temporary = folder is None
        self._in_memory: list[weakref.ref[Kept]] = []  # The one that was used last comes last.
        self._are_large = False

    def add(self, saved: Any) -> Kept:
        kept = Kept(saved)
        if self.most:
            self._in_memory.append(weakref.ref(kept))
        return kept

    def named(self, name: str) -> Kept:
        """One that an earlier process wrote."""
        assert self._folder
        if not (self._folder / name).is_file():
            raise InputError(f"{self._folder / name} is missing; restore it, or tune in a new folder")
        return Kept(None, self._folder / name)

    def make_room(self, incoming: int) -> None:
        """The states that were used longest ago go to files."""
        if not self.most:
            return
        alive = [kept for each in self._in_memory if (kept := each())]
        while alive and len(alive) + incoming > self.most:
            oldest = alive.pop(0)
            self.written(oldest)
            oldest.saved, oldest.is_in_memory = None, False
        self._in_memory = [weakref.ref(kept) for kept in alive]
        if self._are_large:
            _give_memory_back()

    def peek(self, kept: Kept) -> Any:
        """It must not be changed."""
        return kept.saved if kept.is_in_memory else self._read(kept)

    def own_copy(self, kept: Kept) -> Any:
        saved = kept.saved
        return copied(saved) if kept.is_in_memory else self._read(kept)

    def get(self, kept: Kept) -> Any:
        """It stays in memory, so that asking again gives the same object."""
        if not kept.is_in_memory:
            self.make_room(1)
            kept.saved, kept.is_in_memory = self._read(kept), True
            self._in_memory.append(weakref.ref(kept))
        return kept.saved

    def written(self, kept: Kept) -> str:
        """The name of its file."""
        if kept.file is None:
            file = self._home() / f"{uuid.uuid4().hex}{_SUFFIX}"
            if self._is_temporary:
                with file.open("wb") as stream:
                    packing.dump(kept.saved, stream)
                weakref.finalize(kept, file.unlink, missing_ok=True)
            else:
                with writing(file) as stream:
                    packing.dump(kept.saved, stream)
            kept.file = file
            self._are_large |= file.stat().st_size > _LARGE
        return kept.file.name

    def remove_all_but(self, names: Iterable[str]) -> None:
        """Also what a killed process was writing."""
        wanted = set(names)
        for file in self._home().glob(f"*{_SUFFIX}*"):
            if file.name not in wanted:
                file.unlink(missing_ok=True)

    def _home(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="onmar-states-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder

    def _read(self, kept: Kept) -> Any:
        assert kept.file
        try:
            self._are_large |= kept.file.stat().st_size > _LARGE
            with kept.file.open("rb") as stream:
                return packing.load(stream)
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"the state in {kept.file} cannot be loaded: {error}") from error


def _give_memory_back() -> None:
    """torch's saving and loading leave cycles that hold the tensors, and glibc keeps the pages of freed ones."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
