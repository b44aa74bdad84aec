"""A plug-in's source files, and the copy of them that an experiment's folder keeps."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..common import atomic
from ..common.errors import InputError

SOURCE = re.compile(r"(?P<file>.+\.py)(?::(?P<within>\w+))?|(?P<module>\w+(?:\.\w+)*):(?P<name>\w+)")
FORMAT = 1
_RECORD = "plugin.json"


class Address(NamedTuple):
    """Of a plug-in. It has a file or a module, and lies in or below its home."""

    home: Path
    file: str | None
    module: str | None
    name: str | None  # Of the object. A file that defines only one need not say.

    @classmethod
    def of(cls, source: str, folder: str) -> "Address":
        match = SOURCE.fullmatch(source)
        assert match
        if match["module"]:
            return cls(Path(folder), None, match["module"], match["name"])
        file = Path(folder, Path(match["file"]).expanduser())
        return cls(file.parent, file.name, None, match["within"])


@dataclass(frozen=True)
class Snapshot:
    """One version of a plug-in."""

    source: str  # As if the files lay beside the experiment file.
    files: dict[str, bytes]  # By their paths below its home.
    settings: dict[str, Any]  # Those that decide its scores.

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self._record(), sort_keys=True).encode()).hexdigest()[:10]

    def digests_of_single_files(self) -> set[str]:
        name = Address.of(self.source, "").name or ""
        return {single_file_digest(name, content) for content in self.files.values()}

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            with atomic.writing(folder / name) as file:
                file.write(content)
        atomic.write_text(folder / _RECORD, json.dumps({"format": FORMAT, **self._record()}, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Snapshot":
        try:
            record = json.loads((folder / _RECORD).read_text())
            if record.pop("format") > FORMAT:
                raise InputError(f"{folder / _RECORD} was written by a newer onmar")
            files = {name: (folder / name).read_bytes() for name in record["files"]}
            found = cls(record["source"], files, record["settings"])
            if found._record() != record:
                raise ValueError("a file has changed")
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"the copy of a plug-in in {folder} is missing or damaged ({error}). `onmar resume` or `onmar run` "
                "makes it again from your own files. Edit those, and never the copy."
            ) from None
        return found

    def _record(self) -> dict[str, Any]:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return {"source": self.source, "files": digests, "settings": self.settings}


def single_file_digest(name: str, content: bytes) -> str:
    """Of the file that defines the object of that name. Folders before format 5 know a plug-in by this."""
    return hashlib.sha256(name.encode() + content).hexdigest()[:10]


def snapshot_of(address: Address, settings: dict[str, Any]) -> Snapshot | None:
    """Its file, and those below its home that import statements lead to. None if it has no file there to read."""
    waiting = [address.file] if address.file else list(_files_of(address.module or ""))
    files: dict[str, bytes] = {}
    while waiting:
        name = waiting.pop()
        if name in files:
            continue
        try:
            files[name] = (address.home / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            continue  # It is a library, or a name inside a module.
        waiting += [file for module in _imported_by(name, files[name]) for file in _files_of(module)]
    source = ":".join(filter(None, [address.file or address.module, address.name]))
    return Snapshot(source, dict(sorted(files.items())), settings) if files else None


def _files_of(module: str) -> Iterator[str]:
    """Those that importing it may run."""
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        yield from ("/".join(parts[:length]) + ending for ending in (".py", "/__init__.py"))


def _imported_by(name: str, content: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return  # Importing it will say so.
    package = PurePosixPath(name).parent.parts
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)
