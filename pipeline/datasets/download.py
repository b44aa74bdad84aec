"""Fetching the files of a dataset that needs no login."""

import urllib.request
from http.client import HTTPException
from pathlib import Path

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar


def download(urls: tuple[str, ...], folder: Path) -> None:
    """The folder appears only once it is complete, so that half a dataset is never taken for the whole."""
    with atomic.writing_folder(folder) as draft:
        for url in urls:
            try:
                fetch(url, draft / url.split("/")[-1])
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"could not download {url} ({error}). Run `onmar prepare` on a machine with a connection, "
                    f"or put these files in {folder} (ONMAR_DATA sets its parent):\n  " + "\n  ".join(urls)
                ) from None


def fetch(url: str, path: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=30) as response,
        atomic.writing(path) as file,
        progress_bar(f"downloading {path.name}", response.length) as advance,
    ):
        while block := response.read(2**20):
            advance(file.write(block))
        if response.length:
            raise HTTPException("the connection closed early")
