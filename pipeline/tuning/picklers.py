"""Picklers for what `pickle` cannot name. Loading never changes the user's classes, nor hides later global data.

cloudpickle alone takes the script's classes and functions by value, with the globals that they name. Loading then
writes those copies into the original classes.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from types import CellType, CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import cloudpickle

_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__")
_WITH_A_SETTER = 6  # The length of what `__reduce__` gives, if its last entry fills the object in.
_originals: WeakSet[Any] = WeakSet()  # What this process defined, and has pickled by value.
_copies: WeakKeyDictionary[Any, str | None] = WeakKeyDictionary()  # What it loaded so, with its name in the script.


class ByValue(cloudpickle.Pickler):
    """For a worker that may not have the user's script."""

    def reducer_override(self, thing: Any) -> Any:
        reduced = super().reducer_override(thing)
        if reduced is NotImplemented or len(reduced) != _WITH_A_SETTER:
            return reduced
        if thing not in _copies:
            _originals.add(thing)
        make, arguments, state, _, _, setter = reduced
        return make, arguments, (setter, state, _name_in_script(thing)), None, None, _fill_copy


class ByName(ByValue):
    """For a reader that runs the user's script. A lambda of the script gets that reader's globals."""

    def reducer_override(self, thing: Any) -> Any:
        if issubclass(type(thing), type | FunctionType) and (name := _name_in_script(thing)):
            return resolve_name, (name,)
        if type(thing) is FunctionType and thing.__globals__ is vars(sys.modules["__main__"]):
            state = {key: getattr(thing, key) for key in _ATTRIBUTES}, thing.__closure__ or ()
            return _script_function, (thing.__code__,), state, None, None, _fill_function
        return super().reducer_override(thing)


def _name_in_script(thing: Any) -> str | None:
    if thing in _copies:
        return _copies[thing]
    name = f"__main__:{thing.__qualname__}"
    with suppress(AttributeError, ValueError):
        if thing.__module__ == "__main__" and resolve_name(name) is thing:
            return name
    return None


# Stored states name the three functions below.


def _fill_copy(thing: Any, content: tuple[Callable[[Any, Any], object], Any, str | None]) -> None:
    """Where a class comes back to its own process, cloudpickle gives the original."""
    setter, state, name = content
    if thing not in _originals:
        setter(thing, state)
        _copies[thing] = name


def _script_function(code: CodeType) -> FunctionType:
    """Its cells are filled later, since they may hold the function itself."""
    return FunctionType(code, vars(sys.modules["__main__"]), closure=tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], tuple[CellType, ...]]) -> None:
    attributes, cells = state
    for key, value in attributes.items():
        setattr(function, key, value)
    for empty, cell in zip(function.__closure__ or (), cells, strict=True):
        with suppress(ValueError):  # The variable had no value yet.
            empty.cell_contents = cell.cell_contents
