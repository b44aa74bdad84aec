"""From a dataset's name and settings to its files, downloading them if need be."""

import os
import re
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path

from .. import atomic
from ..errors import InputError
from ..settings import DatasetSettings
from . import idx
from .digits import DIGITS
from .named import NAMED
from .source import Source

# Each takes a folder and the files below it, and gives None if they are not in its layout.
LAYOUTS = {"IDX files": idx.find}


def data_folder() -> Path:
    return Path(os.environ.get("ONMAR_DATA") or "~/.onmar/data").expanduser().absolute()


def locate(name: str, settings: DatasetSettings) -> Source:
    if settings.path is not None:
        root = Path(settings.path)
        if not root.is_dir():
            raise InputError(f"datasets.{name}.path: {root} is not a folder")
    elif name == "digits":
        return DIGITS
    else:
        root = _named_folder(name)
    files = sorted(file for file in root.rglob("*") if not file.name.startswith(".") and file.is_file())
    for find in LAYOUTS.values():
        if source := find(root, files):
            return source
    raise InputError(f"dataset {name}: {root} holds no {' or '.join(LAYOUTS)}")


def _named_folder(name: str) -> Path:
    named, home = NAMED[name], data_folder()
    if not named.readable:
        raise InputError(f"this version of onmar cannot read the dataset {name} yet; take it out of the experiment")
    # torchvision writes FashionMNIST, and Keras fashion_mnist.
    for folder in sorted(home.glob("*/")):
        if (
            folder.is_dir()
            and re.sub(r"[-_ ]", "", folder.name.lower()) == name.replace("-", "")
            and any(folder.iterdir())
        ):
            return folder
    if named.system_folder and Path(named.system_folder).is_dir():
        return Path(named.system_folder)
    _download(named.downloads, home / name)
    return home / name


def _download(urls: tuple[str, ...], folder: Path) -> None:
    """The folder appears only once it is complete, so that half a dataset is never taken for the whole."""
    draft = atomic.hidden_beside(folder)
    try:
        for url in urls:
            try:
                with (
                    urllib.request.urlopen(url, timeout=30) as response,
                    atomic.writing(draft / url.split("/")[-1]) as file,
                ):
                    shutil.copyfileobj(response, file)
                    if response.length:
                        raise HTTPException("the connection closed early")
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"could not download {url} ({error}). Run `onmar prepare` on a machine with a connection, "
                    f"or put these files in {folder} (ONMAR_DATA sets its parent):\n  " + "\n  ".join(urls)
                ) from None
        atomic.publish_folder(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
