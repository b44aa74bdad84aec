"""Telling the user of files that lie among the examples, but have an extension that onmar does not read."""

from collections import Counter
from collections.abc import Collection, Sequence

from ..common.formatting import count, some
from .entries import Entry

_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_LABEL_SUFFIXES = (".csv", ".tsv")


def left_out_warnings(entries: Sequence[Entry], examples: Sequence[Entry], suffixes: Collection[str]) -> list[str]:
    """Looks in the folders that hold examples, and in those beside them, since a whole class may be left out."""
    folders = {example.path.parent for example in examples}
    parents = {folder.parent for folder in folders if folder.name}
    unread = [
        entry
        for entry in entries
        if entry.suffix not in suffixes
        and (entry.path.parent in folders or (entry.path.parent.name and entry.path.parent.parent in parents))
    ]
    return describe_left_out(unread)


def describe_left_out(files: Sequence[Entry]) -> list[str]:
    """One warning, or none."""
    files = [file for file in files if file.path.name.lower() not in (*_SYSTEM_FILES, "database.db")]
    files = [file for file in files if file.suffix not in _LABEL_SUFFIXES]
    if not files:
        return []
    by_extension = Counter(file.path.suffix.lower() or "with none" for file in files)
    kinds = some([f"{number:,} {extension}" for extension, number in by_extension.most_common()], 8)
    return [f"left out {count(len(files), 'file')} whose extension is not read here ({kinds}): {some(files, 8)}"]
