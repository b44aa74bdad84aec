"""Fitted templates in the format of the skops library. Such a file holds no pickle, and names no class of ours."""

import sys
import zipfile
from importlib import import_module
from types import ModuleType
from typing import Any

from .saved import as_saved, from_saved

# Beside what skops trusts, a file may name these types and no others.
_TRUSTED = ["sklearn.tree._tree.Tree", "sklearn.utils._bunch.Bunch", "numpy.dtype"]


def _import_skops() -> ModuleType:
    """It imports every package within scikit-learn, and one of those would import torch, which takes seconds."""
    if "torch" in sys.modules:
        return import_module("skops.io")
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        return import_module("skops.io")
    finally:
        del sys.modules["torch"]


_skops = _import_skops()


def as_skops(parts: dict[str, Any]) -> bytes:
    return _skops.dumps(as_saved(parts), compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def from_skops(content: bytes) -> dict[str, Any]:
    return from_saved(_skops.loads(content, trusted=_TRUSTED))
