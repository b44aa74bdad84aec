"""From a dataset's name and settings to its prepared form, by way of its files and their layout."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from ..common.errors import InputError
from ..config.settings import DatasetSettings, Medium, Method
from .cache import FORMAT, Dataset, cache_folder, open_prepared, refuse_problems, write_prepared
from .download import download
from .entries import Entry, list_entries
from .named import NAMED
from .source import Source

# Each is a module here whose `find(entries, settings)` gives a Source, or None if the files are not in its layout.
LAYOUTS: dict[Medium, dict[str, str]] = {
    "images": {"idx": "IDX files", "cifar": "CIFAR batches", "images": "image files"},
    "clips": {"clips": "video files or folders of frames"},
    "tables": {"tables": "CSV, ARFF or Parquet file"},
}


def data_folder() -> Path:
    return Path(os.environ.get("ONMAR_DATA") or "~/.onmar/data").expanduser().absolute()


def prepare(name: str, settings: DatasetSettings, medium: Medium = "images") -> Dataset:
    """Reads the files only if they, or the way to read them, have changed since the last time."""
    try:
        read, stamps = _locate(name, settings, medium)
        options = settings.model_dump(exclude={"limit", "skip_bad", *Method.model_fields})
        key = hashlib.sha256(json.dumps([FORMAT, medium, options, stamps]).encode()).hexdigest()
        folder = cache_folder() / f"{name}-{key[:12]}"
        try:
            dataset = open_prepared(folder)
        except InputError:
            shutil.rmtree(folder, ignore_errors=True)  # Scratch file systems purge old files one by one.
            write_prepared(name, read(), folder)
            dataset = open_prepared(folder)
        refuse_problems(dataset.problems, settings, folder / "problems.txt")
    except InputError as error:
        raise InputError(f"dataset {name}: {error}") from None
    return dataset


def _locate(name: str, settings: DatasetSettings, medium: Medium) -> tuple[Callable[[], Source], list[object]]:
    if settings.path is None and NAMED[name].built_in:
        return import_module(f"{__package__}.{NAMED[name].built_in}").source, []
    root = Path(settings.path) if settings.path else _named_folder(name)
    if not root.exists():
        raise InputError(f"its path {root} does not exist")
    if root.suffix.lower() in (".csv", ".tsv") and medium == "images":
        root, settings = root.parent, settings.model_copy(update={"labels": str(root)})
    entries = list_entries(root)
    files = sorted({entry.file for entry in entries} | ({settings.labels} if settings.labels else set()))
    stats = ((file, Path(file).stat()) for file in files if Path(file).exists())
    return lambda: _read(root, entries, settings, medium), [
        (file, stat.st_size, stat.st_mtime_ns) for file, stat in stats
    ]


def _read(root: Path, entries: Sequence[Entry], settings: DatasetSettings, medium: Medium) -> Source:
    for layout in LAYOUTS[medium]:
        if source := import_module(f"{__package__}.{layout}").find(entries, settings):
            return source
    packed = [entry.path.name for entry in entries if entry.suffix in (".rar", ".7z", ".tar", ".gz", ".tgz")]
    advice = f"; unpack {packed[0]} first" if packed else ""
    raise InputError(f"{root} holds no {' or '.join(LAYOUTS[medium].values())}{advice}")


def folder_here(name: str) -> Path | None:
    """Of a named dataset; None if it has yet to be downloaded."""
    named, home = NAMED[name], data_folder()
    # torchvision writes FashionMNIST and cifar-10-batches-py, and Keras fashion_mnist.
    spelling = re.compile(name.replace("-", "") + r"(batchespy|python|org)?(zip|targz)?")
    for path in sorted(home.glob("*"), key=lambda path: (path.is_file(), path)):
        if spelling.fullmatch(re.sub(r"[\W_]", "", path.name.lower())) and (path.is_file() or any(path.iterdir())):
            return path
    if named.system_folder and Path(named.system_folder).is_dir():
        return Path(named.system_folder)
    if not named.downloads:
        raise InputError(f"it is not in {home / name} (ONMAR_DATA sets that folder's parent). {named.how_to_get}")
    return None


def _named_folder(name: str) -> Path:
    if found := folder_here(name):
        return found
    download(NAMED[name].downloads, data_folder() / name)
    return data_folder() / name
