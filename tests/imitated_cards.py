"""GPUs, imitated on the CPU. A tensor's storage is marked with its card, and mixing devices fails as in CUDA.

It shows where tensors lie. It says nothing of a real card's kernels, rounding, random numbers or memory.
"""

from collections import Counter
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}
_INDEXING = {"__getitem__", "__setitem__"}
_NO_GPU = "No CUDA GPUs are available"


def card_of(tensor):
    """None for the CPU."""
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "card", None) if type(tensor) in (Tensor, torch.nn.Parameter) else None


def _tensors(value):
    if isinstance(value, Tensor):
        return [value]
    return [tensor for each in value for tensor in _tensors(each)] if isinstance(value, list | tuple) else []


def _marked(value, card):
    if card is not None:
        for tensor in _tensors(value):
            tensor.untyped_storage().card = card
    return value


def _name(card):
    return "cpu" if card is None else f"cuda:{card}"


class Cards(TorchFunctionMode):
    def __init__(self, count):
        super().__init__()
        self.count = count
        self.current = 0
        self.calls = Counter()  # By the card and the function's name.

    def used(self):
        return {card for card, _ in self.calls} - {None}

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        if name in ("to", "cuda", "cpu"):
            return self._moved(name, args[0], args[1:], kwargs)
        if name in ("numpy", "__array__") and card_of(args[0]) is not None:
            raise TypeError(f"can't convert {_name(card_of(args[0]))} device type tensor to numpy")
        if kwargs.get("device") is not None:
            card, kwargs["device"] = self._card_named(kwargs["device"]), "cpu"
            made = func(*args, **kwargs)
            return _marked(made.clone() if name == "as_tensor" and card_of(made) != card else made, card)
        card = self._common_card(name, args, kwargs)
        self.calls[card, name] += 1
        found = func(*args, **kwargs)
        return found if name in _MAY_MIX else _marked(found, card)

    def _attribute(self, getter, tensor):
        card = card_of(tensor)
        match getattr(getter.__self__, "__name__", ""):
            case "device" if card is not None:
                return torch.device("cuda", card)
            case "is_cuda":
                return card is not None
            case "is_cpu" if card is not None:
                return False
            case "grad":  # The backward pass runs in C++, unseen.
                return _marked(getter(tensor), card)
        return getter(tensor)

    def _card_named(self, device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        if device.type != "cuda":
            return None
        if not self.count:
            raise RuntimeError(_NO_GPU)
        if (device.index or 0) >= self.count:
            raise RuntimeError("CUDA error: invalid device ordinal")
        return self.current if device.index is None else device.index

    def _moved(self, name, tensor, args, kwargs):
        card, dtype, layout = card_of(tensor), None, None
        if name != "to":
            card = self._card_named(args[0] if args else kwargs.get("device") or name)
        elif args and isinstance(args[0], Tensor):
            card, dtype = card_of(args[0]), args[0].dtype
        else:
            device, dtype, _, layout = torch._C._nn._parse_to(*args, **{k: v for k, v in kwargs.items() if k != "copy"})
            card = card if device is None else self._card_named(device)
        copy = card != card_of(tensor) or kwargs.get("copy", False)
        return _marked(tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout or torch.preserve_format), card)

    def _common_card(self, name, args, kwargs):
        """A single number on the CPU goes with any device, unless it is written to. So do indices on the CPU."""
        tensors = _tensors([*args, *kwargs.values()])
        if name in _MAY_MIX or not tensors:
            return None
        first = tensors[0]
        if name in _INDEXING:
            tensors = [first, *(each for each in tensors[1:] if card_of(each) is not None)]
        is_written = name in _INDEXING or (name.endswith("_") and not name.endswith("__")) or name.startswith("__i")
        counted = [each for each in tensors if each.ndim or card_of(each) is not None or (each is first and is_written)]
        cards = {card_of(each) for each in counted}
        if len(cards) > 1:
            found = " and ".join(sorted(map(_name, cards)))
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} found {found}")
        return next(iter(cards), None)


@contextmanager
def imitated_cards(count, worker=None):
    """A machine with so many GPUs, as the worker of that number sees it."""
    cards = Cards(count)
    answers = {
        "is_available": lambda: count > 0,
        "device_count": lambda: count,
        "current_device": lambda: cards.current,
        "set_device": lambda index: setattr(cards, "current", index),
        "get_device_capability": lambda index=None: (9, 0),
        "get_device_name": lambda index=None: "Imitated",
        "is_bf16_supported": lambda including_emulation=True: True,
        "is_current_stream_capturing": lambda: False,
        "get_rng_state": lambda device: None,
        "set_rng_state": lambda state, device: None,
        "manual_seed_all": lambda seed: None,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, answer)
        patch.setattr(torch.accelerator, "current_accelerator", lambda check_available=False: None)
        patch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        patch.setattr(torch.backends.cudnn, "deterministic", False)
        if worker is not None:
            patch.setenv("ONMAR_WORKER", str(worker))
        try:
            with cards:
                yield cards
        finally:
            torch.use_deterministic_algorithms(False)
