"""Files that appear whole or not at all, on Lustre and NFS too."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def hidden_beside(path: Path) -> Path:
    """A new name that Parquet readers skip and that no other writer, on any node, can pick."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}")


@contextmanager
def writing(path: Path, *, exclusive: bool = False) -> Iterator[BinaryIO]:
    """Write under a hidden name, sync and rename. With `exclusive`, raise FileExistsError rather than replace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = hidden_beside(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exclusive:
            path.hardlink_to(draft)  # Unlike a rename, a link fails when its name is taken.
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, exclusive: bool = False) -> None:
    with writing(path, exclusive=exclusive) as file:
        file.write(text.encode())


def remove_drafts(path: Path) -> None:
    """Remove what killed writers of `path` left behind. Only for the one process that owns `path`."""
    for draft in path.parent.glob(f".{path.name}.*"):
        draft.unlink(missing_ok=True)


@contextmanager
def writing_folder(folder: Path, *, exclusive: bool = False) -> Iterator[Path]:
    """Fill a hidden folder, and rename it into place.

    If another process has just done the same, its copy stays. With `exclusive`, that raises FileExistsError.
    """
    draft = hidden_beside(folder)
    try:
        draft.mkdir(parents=True)
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
            if exclusive:
                raise FileExistsError(folder) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
