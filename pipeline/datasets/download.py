"""Downloads that are retried, go on where they broke off, and are held against their published checksums."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from ..common.errors import InputError
from ..common.terminal import progress_bar

RETRIES = 3
_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 2**16
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None = None  # As "md5:..." or "sha256:...", where one is published.
    megabytes: float = 0  # Roughly.

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class DownloadFailed(InputError):
    pass


def download(files: Sequence[Download], folder: Path) -> None:
    """The folder appears only once it is complete, so that half a dataset is never taken for the whole.

    Until then the files lie in a hidden folder beside it, where a later call finds them and goes on.
    """
    from filelock import FileLock  # These libraries are slow to import, and few commands need them.

    unfinished = folder.with_name(f".{folder.name}.download")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if all((folder / file.name).is_file() for file in files):
                return  # Another process was first.
            for file in files:
                _fetch(file, unfinished)
            for leftover in set(unfinished.iterdir()) - {unfinished / file.name for file in files}:
                leftover.unlink()
            unfinished.rename(folder)
    except OSError as error:
        raise DownloadFailed(f"could not download into {folder} ({error.strerror or error})") from None


def _fetch(file: Download, folder: Path) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    store = pooch.Pooch(folder, "", {file.name: file.checksum}, {file.name: file.url}, retry_if_failed=RETRIES)
    try:
        store.fetch(file.name, downloader=_resume)
        return
    except requests.HTTPError as error:
        cause = str(error).partition(" for url")[0]
    except requests.exceptions.SSLError:
        cause = "the server's certificate was not accepted"
    except requests.RequestException:
        cause = "the connection failed or broke off; what has arrived is kept for the next try"
    except ValueError:
        cause = f"it does not have the published checksum, {file.checksum}"
    raise DownloadFailed(f"could not download {file.url} ({cause})")


def _resume(url: str, destination: str, store: object) -> None:
    """A downloader for pooch, whose own always starts from the first byte."""
    import requests

    partial = Path(destination).with_name(hashlib.sha256(url.encode()).hexdigest()[:12] + ".part")
    version = partial.with_suffix(".version")
    headers = {"Accept-Encoding": "identity"}
    if partial.is_file() and version.is_file() and version.read_text():
        # If the file has changed on the server since, If-Range makes it send the whole of the new one.
        headers["Range"] = f"bytes={partial.stat().st_size}-"
        headers["If-Range"] = version.read_text()
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        status = response.status_code
        if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink(missing_ok=True)
        elif 400 <= status < 500 and status not in _WORTH_RETRYING:
            raise DownloadFailed(f"could not download {url} (the server answered {status} {response.reason})")
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise DownloadFailed(f"could not download {url} (the server sent a web page in place of the file)")
        if status != HTTPStatus.PARTIAL_CONTENT:
            partial.write_bytes(b"")
            version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
        remaining = int(response.headers.get("Content-Length", 0)) or None
        with partial.open("ab") as file, progress_bar(f"downloading {url.rpartition('/')[2]}", remaining) as advance:
            for block in response.iter_content(_BLOCK_BYTES):
                advance(file.write(block))
    partial.replace(destination)
