"""States and functions as bytes, for a file or for another process."""

import io
import pickle
import sys
from importlib import import_module
from typing import IO, Any

import cloudpickle

from ..common.errors import InputError

_CANNOT = (pickle.PicklingError, AttributeError, TypeError, ValueError, NotImplementedError)


def dump(content: Any, file: IO[bytes], *, by_value: bool = False) -> None:
    """`by_value` is for a reader that cannot import the user's script. It also takes along the data that it names."""
    for pickler in (cloudpickle,) if by_value else (pickle, cloudpickle):
        file.seek(0)
        file.truncate()
        try:
            if torch := sys.modules.get("torch"):  # It copies no tensor, and keeps those that share memory together.
                torch.save(content, file, pickler, pickle.HIGHEST_PROTOCOL)
            else:
                pickler.dump(content, file, pickle.HIGHEST_PROTOCOL)
            return
        except _CANNOT as error:
            reason = error
    raise InputError(
        f"workers, max_states and folder need to pickle a state or a function, and could not ({reason}); "
        "for a state, give Tuner the functions save and load"
    ) from reason


def load(file: IO[bytes]) -> Any:
    is_of_torch = file.read(4) == b"PK\x03\x04"  # A zip archive.
    file.seek(0)
    return import_module("torch").load(file, weights_only=False) if is_of_torch else pickle.load(file)


def packed(content: Any, *, by_value: bool) -> bytes:
    dump(content, file := io.BytesIO(), by_value=by_value)
    return file.getvalue()


def unpacked(content: bytes) -> Any:
    return load(io.BytesIO(content))
