"""How a damaged file in the cache is told from one that merely could not be read this time."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..common.errors import InputError

Content = TypeVar("Content")


class DamagedCache(InputError):
    """A file of the cache is missing, or does not hold what was written. Preparing the experiment repairs it."""

    def __init__(self, path: Path, fault: str = "is damaged") -> None:
        super().__init__(path, fault)
        self.path = path
        self.finding = f"the cached file {path} {fault}"

    def __str__(self) -> str:
        message = (
            f"{self.finding}. To make it again, repeat your `onmar run` or `onmar submit` command, "
            "or use `onmar resume`."
        )
        if not self.path.parent.is_dir():
            message += " ONMAR_CACHE must be on a file system that the compute nodes share."
        return message


def read_cached(path: Path, read: Callable[[Path], Content]) -> Content:
    """`read` raises ValueError if the content is wrong.

    It gets a second try, since one failed read on a network file system says nothing about the file.
    """
    try:
        return read(path)
    except (OSError, ValueError):
        pass
    try:
        return read(path)
    except (FileNotFoundError, NotADirectoryError):
        raise DamagedCache(path, "is missing") from None
    except ValueError:
        raise DamagedCache(path) from None
    except OSError as error:
        raise InputError(
            f"the cached file {path} cannot be read ({error.strerror or error}). Nothing was changed, so try again. "
            "If it stays unreadable, delete it, and onmar will make it again."
        ) from None


def check_crc(path: Path, expected: int) -> None:
    if zlib.crc32(path.read_bytes()) != expected:
        raise ValueError("the checksum differs")
