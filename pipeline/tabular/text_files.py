"""Opening a text file that a user saved."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

from ..common.errors import InputError
from . import is_gzipped


@contextmanager
def text_lines(file: BinaryIO, source: str, encoding: str) -> Iterator[Iterator[str]]:
    """`source` is the file's name, which says whether it is gzipped."""
    binary = gzip.GzipFile(fileobj=file, mode="rb") if is_gzipped(source) else file
    try:
        with io.TextIOWrapper(binary, encoding) as text:
            first = text.readline().removeprefix("\ufeff")
            yield chain([first], text)
    except UnicodeError:
        raise InputError(
            f"{source}: this is not {encoding.upper()} text. Give its encoding, such as --encoding cp1252 on the "
            'command line or encoding = "cp1252" in a dataset\'s settings, or save it as UTF-8'
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source}: this is not a whole gzip file ({error})") from None
