"""Where a dataset's files are on this machine, and fetching those that are not."""

import os
import re
from pathlib import Path

from ..common.errors import InputError
from ..config.settings import DatasetSettings
from .download import DownloadFailed, download
from .named import NAMED


class Unavailable(InputError):
    """A dataset's files are not on this machine, and onmar cannot fetch them."""


def data_folder() -> Path:
    return Path(os.environ.get("ONMAR_DATA") or "~/.onmar/data").expanduser().absolute()


def is_built_in(name: str, settings: DatasetSettings) -> bool:
    return settings.path is None and NAMED[name].built_in is not None


def folder_here(name: str) -> Path | None:
    """Of a named dataset; None if it has yet to be downloaded."""
    named = NAMED[name]
    # torchvision writes FashionMNIST and cifar-10-batches-py, and Keras fashion_mnist.
    spelling = re.compile(name.replace("-", "") + r"(batchespy|python|org)?(zip|targz)?")
    for path in sorted(data_folder().glob("*"), key=lambda path: (path.is_file(), path)):
        letters = re.sub(r"[\W_]", "", path.name.lower())
        if spelling.fullmatch(letters) and (path.is_file() or any(path.iterdir())):
            return path
    if named.system_folder and Path(named.system_folder).is_dir():
        return Path(named.system_folder)
    if not named.downloads:
        raise Unavailable(
            f"it is not in {data_folder() / name} (ONMAR_DATA sets that folder's parent). {named.how_to_get}"
        )
    return None


def files_here(name: str, settings: DatasetSettings) -> Path | None:
    """The folder or file of a dataset that is not built in; None if it has yet to be downloaded."""
    if settings.path is None:
        return folder_here(name)
    if not Path(settings.path).exists():
        raise Unavailable(f"its path {settings.path} does not exist")
    return Path(settings.path)


def fetch_files(name: str, settings: DatasetSettings) -> Path:
    """As `files_here`, but downloads what is missing."""
    if root := files_here(name, settings):
        return root
    folder = data_folder() / name
    try:
        download(NAMED[name].downloads, folder)
    except DownloadFailed as error:
        advice = (
            f"{error}. Run `onmar prepare` on a machine with a connection, "
            f"or put these files in {folder} (ONMAR_DATA sets its parent):"
        )
        raise Unavailable("\n  ".join([advice, *(file.url for file in NAMED[name].downloads)])) from None
    return folder
