"""A plug-in's state as plain arrays and a JSON description, for one that has no `save` and `load` of its own.

An object is described as the `copy` module would take it apart. Putting it together again imports and calls nothing
but the containers, models and optimisers of the libraries below.
"""

import copyreg
import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

FORMAT = 1
_DESCRIPTION = "description"
_LIBRARIES = ("torch.nn", "torch.optim", "sklearn", "xgboost", "scipy.sparse", "numpy.random", "collections", "_loss")
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_OWN = "(the application's module)"  # Its name differs between processes.
_CURE = "so give the application a save and a load of its own"


def flatten(state: Any, own_module: str) -> dict[str, np.ndarray]:
    writer = _Writer(own_module)
    description = {"format": FORMAT, "state": writer.describe(state)}
    return writer.arrays | {_DESCRIPTION: np.frombuffer(json.dumps(description).encode(), np.uint8)}


def restore(arrays: Mapping[str, np.ndarray], own_module: str, card: Callable[[], Any] = lambda: "cuda") -> Any:
    """What lay on a GPU goes to the device that `card` gives, or to the CPU on a machine without a GPU."""
    description = json.loads(arrays[_DESCRIPTION].tobytes())
    if description["format"] > FORMAT:
        raise ValueError("this state was saved by a newer onmar")
    return _Reader(arrays, own_module, _Placement(description["state"], card)).build(description["state"])


class _Placement:
    """A card's number holds for one process alone. A state that spans several cards keeps them, where they exist."""

    def __init__(self, description: Any, card: Callable[[], Any]) -> None:
        self._description = description
        self._card = card

    def __call__(self, saved: str) -> Any:
        return (self._for_every_card or saved) if saved.startswith("cuda") else saved

    @cached_property
    def _for_every_card(self) -> Any:
        import torch

        from ..common.devices import usable_card

        if usable_card() is None:
            return "cpu"
        numbers = {int(each) for each in re.findall(r'"cuda:(\d+)"', json.dumps(self._description))}
        return None if len(numbers) > 1 and max(numbers) < torch.cuda.device_count() else self._card()


def _is_of_a_library(module: str) -> bool:
    return any(f"{module}.".startswith(f"{library}.") for library in _LIBRARIES)


def _may_be_called(maker: Any) -> bool:
    """A class, or a function with which a compiled class is rebuilt."""
    rebuilds = maker.__name__ == "newObj" or maker.__name__.startswith("__")
    return _is_of_a_library(maker.__module__) and (isinstance(maker, type) or rebuilds)


class _Writer:
    """Anything but a plain value becomes a list: its kind, its number, and what that kind needs."""

    def __init__(self, own_module: str) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._own_module = own_module
        self._seen: dict[int, tuple[int, Any]] = {}  # It keeps each object alive, so that no id is used twice.

    def describe(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._seen:  # An optimiser must go on sharing its tensors with the model.
            return ["same", self._seen[id(value)][0]]
        number = len(self._seen)
        if type(value) is not tuple and not isinstance(value, np.generic):
            self._seen[id(value)] = number, value
        kind, *parts = self._parts(value)
        return [kind, number if id(value) in self._seen else None, *parts]

    def _parts(self, value: Any) -> list[Any]:
        torch = sys.modules.get("torch")
        if type(value) in _CONTAINERS.values():
            return [type(value).__name__, self._each(sorted(value, key=repr) if isinstance(value, set) else value)]
        if type(value) is dict:
            return ["dict", self._each(value.items())]
        if type(value) in (bytes, bytearray):
            return [type(value).__name__, self._stored(np.frombuffer(value, np.uint8))]
        if isinstance(value, np.ndarray) and value.dtype == object:
            return ["objects", value.shape, self._each(value.ravel())]
        if isinstance(value, np.ndarray | np.generic):
            return ["array" if isinstance(value, np.ndarray) else "scalar", self._stored(np.asarray(value))]
        if isinstance(value, np.dtype):
            return ["dtype", self._stored(np.zeros(0, value))]
        if torch and isinstance(value, torch.Tensor):
            content = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            layout = [str(value.dtype), value.shape, torch.empty_like(value).stride(), str(value.device)]
            return [
                "tensor",
                self._stored(content),
                *layout,
                isinstance(value, torch.nn.Parameter),
                value.requires_grad,
            ]
        if torch and isinstance(value, torch.dtype | torch.device):
            return [f"torch.{type(value).__name__}", str(value)]
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            return ["name", *self._name(value)]
        return self._taken_apart(value)

    def _taken_apart(self, value: Any) -> list[Any]:
        maker, arguments, state, items, pairs = (*value.__reduce_ex__(4), None, None, None)[:5]
        is_new = maker is copyreg.__newobj__  # type: ignore[attr-defined]
        if not (is_new or _may_be_called(maker)):
            raise TypeError(f"onmar cannot save the {type(value).__name__} in the state, {_CURE}")
        made = None if is_new else self._name(maker)
        return ["object", made, self._each(arguments), self.describe(state), self._each(items), self._each(pairs)]

    def _name(self, value: Any) -> tuple[str, str]:
        module = value.__module__
        name = value.__name__ if isinstance(value, BuiltinFunctionType) else value.__qualname__
        if "<" in name or not module:
            raise TypeError(f"onmar cannot save {name}, which is not defined at the top of a file, {_CURE}")
        return _OWN if module == self._own_module else module, name

    def _each(self, values: Any) -> list[Any]:
        return [] if values is None else [self.describe(each) for each in values]

    def _stored(self, array: np.ndarray) -> str:
        name = f"array-{len(self.arrays)}"
        self.arrays[name] = array
        return name


class _Reader:
    def __init__(self, arrays: Mapping[str, np.ndarray], own_module: str, place: _Placement) -> None:
        self._arrays = arrays
        self._place = place
        self._own_module = own_module
        self._built: dict[int, Any] = {}

    def build(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        kind, number, *parts = node
        if kind != "same":
            self._built[number] = self._object(number, *parts) if kind == "object" else self._value(kind, *parts)
        return self._built[number]

    def _value(self, kind: str, first: Any, *rest: Any) -> Any:
        match kind:
            case "dict":
                return dict(map(self.build, first))
            case "bytes" | "bytearray":
                return (bytes if kind == "bytes" else bytearray)(self._arrays[first].tobytes())
            case "objects":
                return np.fromiter(map(self.build, rest[0]), object).reshape(first)
            case "array":
                return self._arrays[first].copy(order="K")
            case "scalar":
                return self._arrays[first][()]
            case "dtype":
                return self._arrays[first].dtype
            case "tensor":
                dtype, shape, stride, device, is_parameter, learns = rest
                return _tensor(self._arrays[first], dtype, shape, stride, self._place(device), is_parameter, learns)
            case "torch.dtype":
                return self._named(*first.split("."))
            case "torch.device":
                return import_module("torch").device(self._place(first))
            case "name":
                return self._named(first, *rest)
        return _CONTAINERS[kind](map(self.build, first))

    def _object(self, number: int, made: Any, arguments: Any, state: Any, items: Any, pairs: Any) -> Any:
        arguments = [self.build(each) for each in arguments]
        if made is None:
            value = arguments[0].__new__(*arguments)
        elif _may_be_called(maker := self._named(*made)):
            value = maker(*arguments)
        else:
            raise ValueError(f"a saved state may not call {'.'.join(made)}")
        self._built[number] = value  # Its parts may refer back to it.
        state = self.build(state)
        if state is not None and hasattr(value, "__setstate__"):
            value.__setstate__(state)
        elif state is not None:
            for attributes in state if isinstance(state, tuple) else [state]:
                for name, each in (attributes or {}).items():
                    object.__setattr__(value, name, each)
        for each in items:
            value.append(self.build(each))
        for key, each in map(self.build, pairs):
            value[key] = each
        return value

    def _named(self, module: str, name: str) -> Any:
        module = self._own_module if module == _OWN else module
        if _is_of_a_library(module) or module == "torch":
            import_module(module)
        if module not in sys.modules:
            raise ValueError(f"the saved state holds {module}.{name}; import {module} at the top of the plug-in")
        found: Any = sys.modules[module]
        for part in name.split("."):
            found = getattr(found, part)
        return found


def _tensor(
    content: np.ndarray, dtype: str, shape: list[int], stride: list[int], device: Any, is_parameter: bool, learns: bool
) -> Any:
    """Laid out in memory as it was, since the layout decides the last bits of later results."""
    import torch

    kind = getattr(torch, dtype.removeprefix("torch."))
    tensor = torch.empty_strided(shape, stride, dtype=kind, device=device)
    if content.size:
        tensor.copy_(torch.tensor(content).view(kind).reshape(shape))
    return torch.nn.Parameter(tensor, learns) if is_parameter else tensor.requires_grad_(learns)
