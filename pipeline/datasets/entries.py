"""The files of a dataset, loose or zipped. Nothing is ever unpacked to disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ..common.errors import InputError

MAX_FILES = 5_000_000
MAX_MEMBER_BYTES = 1_000_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".heic"}
)
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Entry(NamedTuple):
    name: str  # Its path below the dataset's folder, in which an archive counts as a folder without ".zip".
    file: str
    member: str | None
    size: int

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def suffix(self) -> str:
        return "." + self.name.rpartition(".")[2].lower()

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.member} in {self.file}"

    def open(self) -> IO[bytes]:
        return Path(self.file).open("rb") if self.member is None else io.BytesIO(self.read())

    def read(self) -> bytes:
        if self.size > MAX_MEMBER_BYTES:
            raise OSError(f"it holds {self.size:,} bytes, and the limit is {MAX_MEMBER_BYTES:,}")
        if self.member is None:
            return Path(self.file).read_bytes()
        return _archive(self.file, Path(self.file).stat().st_mtime_ns, os.getpid()).read(self.member)

    def ends(self, size: int) -> bytes:
        """The first and the last `size` bytes."""
        with self.open() as file:
            first = file.read(size)
            file.seek(max(self.size - size, 0))
            return first + file.read()


@lru_cache(maxsize=8)
def _archive(file: str, changed: int, process: int) -> zipfile.ZipFile:
    """Kept open, since reading its index anew for each image would take quadratic time.

    `changed` and `process` only tell the cached archives apart: a forked process needs its own position in the file.
    """
    return zipfile.ZipFile(file)


def list_entries(root: Path) -> list[Entry]:
    """In the order of their names. `root` is a folder or one file."""
    files = list(_walk(root, "", set())) if root.is_dir() else [Entry(root.name, str(root), None, root.stat().st_size)]
    archives = [file for file in files if file.suffix == ".zip"]
    entries = [file for file in files if file.suffix != ".zip"]
    if archives:
        # People unpack an archive and keep it. Reading both would put copies of one image in train and in test.
        unpacked = {(entry.path.name, entry.size) for entry in entries}
        for archive in archives:
            entries += [member for member in _members(archive) if (member.path.name, member.size) not in unpacked]
    return sorted(entries)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[Entry]:
    real = folder.resolve()
    if real in above:  # A link that leads back up.
        return
    for count, found in enumerate(os.scandir(folder)):
        if count > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files, which is the limit")
        if _is_clutter(found.name):
            continue
        if found.is_dir():
            yield from _walk(Path(found.path), f"{prefix}{found.name}/", above | {real})
        elif found.is_file() or not Path(found.path).exists():  # A broken link is reported when it is read.
            yield Entry(prefix + found.name, found.path, None, found.stat().st_size if found.is_file() else 0)


def _members(archive: Entry) -> Iterator[Entry]:
    try:
        with zipfile.ZipFile(archive.file) as opened:
            members = opened.infolist()
    except READ_ERRORS as error:
        raise InputError(f"{archive} is damaged or cut short: {error}") from None
    for member in members:
        path = checked_path(member.filename, archive)
        if not member.is_dir() and not any(map(_is_clutter, path.parts)):
            yield Entry(f"{archive.name[:-4]}/{path}", archive.file, member.filename, member.file_size)


def checked_path(member: str, archive: Entry) -> PurePosixPath:
    path = PurePosixPath(member.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or member[1:3] in (":/", ":\\"):
        raise InputError(f"{archive} is refused: its member {member!r} would escape the archive's folder")
    return path
