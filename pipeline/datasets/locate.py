"""From a dataset's name and settings to its prepared form, by way of its files and their layout."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

from ..common.errors import InputError
from ..common.terminal import MESSAGES, print_warnings
from ..config.settings import DatasetSettings, Medium, Method
from .availability import fetch_files, is_built_in
from .cache import FORMAT, READER_VERSION, Dataset, cache_folder, open_verified, refuse_problems
from .cache_writer import write_prepared
from .entries import IMAGE_SUFFIXES, Entry, list_entries
from .integrity import DamagedCache
from .named import NAMED
from .source import Source

# Each is a module here whose `find(entries, settings)` gives a Source, or None if the files are not in its layout.
LAYOUTS: dict[Medium, dict[str, str]] = {
    "images": {"idx": "IDX files", "cifar": "CIFAR batches", "images": "image files"},
    "clips": {"clips": "video files or folders of frames"},
    "tables": {"tables": "single CSV, ARFF, Parquet or Excel file"},
}
_ARCHIVES_TO_UNPACK = (".rar", ".7z", ".tar", ".gz", ".tgz")


@dataclass(frozen=True)
class Located:
    """A dataset's files, listed but not yet read."""

    name: str
    settings: DatasetSettings
    medium: Medium
    root: Path | None  # None for a dataset that is built in.

    @property
    def _is_label_file(self) -> bool:
        """Whether the path names a CSV file that labels the images around it."""
        return self.root is not None and self.medium == "images" and self.root.suffix.lower() in (".csv", ".tsv")

    @cached_property
    def entries(self) -> list[Entry]:
        if self.root is None:
            return []
        return list_entries(self.root.parent if self._is_label_file else self.root)

    @cached_property
    def _read_settings(self) -> DatasetSettings:
        return self.settings.model_copy(update={"labels": str(self.root)}) if self._is_label_file else self.settings

    @property
    def reader_version(self) -> int:
        """Built-in datasets, IDX files and CIFAR are still read as the first release read them."""
        has_image_files = any(entry.suffix in IMAGE_SUFFIXES for entry in self.entries)
        if self.root is None or (self.medium == "images" and not has_image_files):
            return 1
        # Durations in tables became numbers later. A folder that began before that goes on with the copy that it has.
        return READER_VERSION + (self.medium == "tables")

    @cached_property
    def folder(self) -> Path:
        """In the cache. Its name changes with the files, with the settings and with the reader's version."""
        files = {entry.file for entry in self.entries}
        if self.root and self._read_settings.labels:
            files.add(self._read_settings.labels)
        statuses = {file: Path(file).stat() for file in sorted(files) if Path(file).exists()}
        stamps = [(file, status.st_size, status.st_mtime_ns) for file, status in statuses.items()]
        options = self.settings.model_dump(exclude={"limit", "skip_bad", *Method.model_fields})
        if isinstance(self.settings.split, list):  # Any three shares are drawn from the same prepared data.
            options["split"] = "shares"
        key = hashlib.sha256(json.dumps([FORMAT, self.medium, options, stamps]).encode()).hexdigest()
        version = "" if self.reader_version == 1 else f"-v{self.reader_version}"
        return cache_folder() / f"{self.name}-{key[:12]}{version}"

    def read(self) -> Source:
        if self.settings.task == "regression" and self.medium != "tables":
            raise InputError(f'task = "regression" needs a table, and this is read as {self.medium}')
        if self.root is None:
            module, function = str(NAMED[self.name].built_in).split(".")
            return getattr(import_module(f"{__package__}.{module}"), function)()
        for layout in LAYOUTS[self.medium]:
            source = import_module(f"{__package__}.{layout}").find(self.entries, self._read_settings)
            if source:
                return source
        message = f"{self.root} holds no {' or '.join(LAYOUTS[self.medium].values())}"
        for entry in self.entries:
            if entry.suffix in _ARCHIVES_TO_UNPACK:
                raise InputError(f"{message}; unpack {entry.path.name} first")
        raise InputError(message)


def split_reader_version(folder: str | Path) -> tuple[str, int]:
    """A cache folder's name without its reader version, and that version. The same files give the same name."""
    name, _, last = Path(folder).name.rpartition("-")
    if last.startswith("v") and last[1:].isdecimal():
        return name, int(last[1:])
    return Path(folder).name, 1


def locate(name: str, settings: DatasetSettings, medium: Medium) -> Located:
    """Downloads the files if they are not here."""
    root = None if is_built_in(name, settings) else fetch_files(name, settings)
    return Located(name, settings, medium, root)


def prepare(name: str, settings: DatasetSettings, medium: Medium = "images") -> Dataset:
    """Reads the files only if the cache has no intact copy of them as they are now."""
    try:
        located = locate(name, settings, medium)
        try:
            dataset = open_verified(located.folder)
        except DamagedCache as damage:
            if located.folder.is_dir():
                MESSAGES.print(f"dataset {name}: {damage.finding}; making it again")
            write_prepared(name, located.read(), located.folder, settings.split)
            dataset = open_verified(located.folder)
        if dataset.problems and not settings.skip_bad:  # A warning may give the cause of the refusal.
            print_warnings(f"dataset {name}: {warning}" for warning in dataset.warnings)
        refuse_problems(dataset.problems, settings, located.folder / "problems.txt")
    except InputError as error:
        raise InputError(f"dataset {name}: {error}") from None
    return dataset
