"""The CPU or a GPU, as torch names them."""

import os
from functools import cache
from pathlib import Path
from types import ModuleType

import torch

from .cards import oldest_supported, too_old
from .errors import InputError
from .resources import WORKER_NUMBER


def device_named(name: str) -> torch.device:
    """Workers that run side by side take a task's GPUs in turn."""
    if name != "cuda":
        return torch.device(name)
    if not torch.cuda.is_available():
        raise InputError('device = "cuda", but torch finds no GPU here; ask for one in the site\'s options')
    _choose_repeatable_algorithms()
    if WORKER_NUMBER in os.environ:
        torch.cuda.set_device(int(os.environ[WORKER_NUMBER]) % torch.cuda.device_count())
    index = torch.cuda.current_device()
    if _is_too_old(index):
        raise InputError(too_old([torch.cuda.get_device_name(index)]))
    return torch.device("cuda", index)


def usable_card() -> torch.device | None:
    """The current one, unless torch finds none here or cannot run on it."""
    if not torch.cuda.is_available():
        return None
    index = torch.cuda.current_device()
    return None if _is_too_old(index) else torch.device("cuda", index)


def cards_holding(value: object, depth: int = 4) -> set[torch.device]:
    """Those that it names, or that its tensors lie on. It looks into containers, modules and plain objects."""
    if isinstance(value, torch.Tensor):
        value = value.device
    if isinstance(value, torch.device):
        return {value} if value.type == "cuda" else set()
    if isinstance(value, torch.nn.Module):
        value = [*value.parameters(), *value.buffers()]
    elif isinstance(value, dict):
        value = list(value.values())
    elif hasattr(value, "__dict__") and not isinstance(value, type | ModuleType):
        value = list(vars(value).values())
    if not (depth and isinstance(value, list | tuple)):
        return set()
    return {card for each in value for card in cards_holding(each, depth - 1)}


def fused_on(device: torch.device) -> bool | None:
    """An optimiser's `fused`. On a GPU it would need its counters there, and False would turn `foreach` off too."""
    return True if device.type == "cpu" else None


def _is_too_old(index: int) -> bool:
    major, minor = torch.cuda.get_device_capability(index)
    return 10 * major + minor < oldest_supported(torch.__config__.show())


def _choose_repeatable_algorithms() -> None:
    """Without them a resumed cell would not get the scores of an undisturbed one. Where torch has none, it warns."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    torch.use_deterministic_algorithms(True, warn_only=True)


def in_precision(precision: str, device: torch.device) -> torch.autocast:
    """Hardware without bfloat16 would emulate it slowly, so there it stays with float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16" and has_bfloat16(device))


@cache
def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    info = Path("/proc/cpuinfo")
    return info.exists() and "bf16" in info.read_text()
