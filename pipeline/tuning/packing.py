"""States and functions as bytes, for a file or for another process."""

import io
import pickle
import sys
from importlib import import_module
from types import SimpleNamespace
from typing import IO, Any

from ..common.errors import InputError
from .picklers import ByName, ByValue

_CANNOT = (pickle.PicklingError, AttributeError, TypeError, ValueError, NotImplementedError)

Picklers = tuple[type[pickle.Pickler], ...]  # Each is tried in turn.
FOR_THE_SCRIPT: Picklers = (pickle.Pickler, ByName)  # Its files, its forks, and the answers of its workers.
FOR_A_POOL: Picklers = (pickle.Pickler, ByValue)  # Its processes have at least the top level of the script.
FOR_ANYONE: Picklers = (ByValue,)  # It also takes along the data that the script's functions name.


def dump(content: Any, file: IO[bytes], picklers: Picklers = FOR_THE_SCRIPT) -> None:
    for pickler in picklers:
        file.seek(0)
        file.truncate()
        try:
            if torch := sys.modules.get("torch"):  # It copies no tensor, and keeps those that share memory together.
                module = SimpleNamespace(__name__="pickle", Pickler=pickler)
                torch.save(content, file, module, pickle.HIGHEST_PROTOCOL)
            else:
                pickler(file, pickle.HIGHEST_PROTOCOL).dump(content)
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


def packed(content: Any, picklers: Picklers = FOR_THE_SCRIPT) -> bytes:
    dump(content, file := io.BytesIO(), picklers)
    return file.getvalue()


def unpacked(content: bytes) -> Any:
    return load(io.BytesIO(content))
