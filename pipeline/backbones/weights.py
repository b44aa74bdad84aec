"""A backbone's weights from wherever the experiment says, checked once and cached under their content's name."""

import hashlib
import json
import pickle
import tempfile
from pathlib import Path
from typing import Any

from ..common import atomic
from ..common.errors import InputError
from ..common.formatting import some
from ..datasets.cache import cache_folder
from ..datasets.download import fetch
from . import FILE_SUFFIXES, RANDOM


def are_random(file: str | Path) -> bool:
    return f"-{RANDOM}-" in Path(file).name


def _is_file(source: str | None) -> bool:
    return source is not None and source.lower().endswith(FILE_SUFFIXES)


def _pointer(backbone: str, source: str | None) -> Path:
    """The file that names the cached weights from this source."""
    if _is_file(source) and not Path(source or "").is_file():
        raise InputError(f"weights.{backbone}: {source} is not a file")
    if source is None and backbone == "bn_inception":
        raise InputError(f"torchvision has no weights for bn_inception. {_cure(backbone)}")
    stamp = Path(source or "").stat().st_mtime_ns if _is_file(source) else None
    key = hashlib.sha256(json.dumps([source, stamp]).encode()).hexdigest()[:12]
    return cache_folder() / "weights" / f"{backbone}-{key}.txt"


def _is_cached(pointer: Path) -> bool:
    return pointer.is_file() and (pointer.parent / pointer.read_text()).is_file()


def needs_download(backbone: str, source: str | None) -> bool:
    return not (_is_cached(_pointer(backbone, source)) or _is_file(source) or (source or "").lower() == RANDOM)


def cached_weights(backbone: str, source: str | None) -> Path:
    """`source` is a file, a Hugging Face name, "random", or None for torchvision's."""
    pointer = _pointer(backbone, source)
    home = pointer.parent
    if not _is_cached(pointer):
        random = (source or "").lower() == RANDOM
        content = _checked(backbone, _random(backbone) if random else _read(backbone, source), source)
        # The last bits of random weights' statistics differ between CPUs, and must not count as a change.
        name = f"{backbone}-{RANDOM}-0" if random else f"{backbone}-{hashlib.sha256(content).hexdigest()[:12]}"
        with atomic.writing(home / f"{name}.safetensors") as file:
            file.write(content)
        atomic.write_text(pointer, f"{name}.safetensors")
    return home / pointer.read_text()


def _cure(backbone: str) -> str:
    return (
        f'Set weights.{backbone} to a file or a Hugging Face name (or to "random", for a trial), '
        "or leave it out of `backbones`"
    )


def _read(backbone: str, source: str | None) -> Any:
    import torch
    import torchvision
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    with tempfile.TemporaryDirectory() as scratch:
        try:
            if source is None:
                url = torchvision.models.get_model_weights(backbone).DEFAULT.url
                path = Path(torch.hub.get_dir(), "checkpoints", url.split("/")[-1])
                if not path.is_file():
                    fetch(url, path := Path(scratch, "weights.pth"))
            else:
                path = Path(source if _is_file(source) else hf_hub_download(source, "model.safetensors"))
        except Exception as error:  # The hub's errors have no common base: they are those of its HTTP library.
            cause = " ".join(str(error).split())[:200]
            where = source or "torchvision"
            raise InputError(
                f"could not get the weights of {backbone} from {where} ({cause}). {_cure(backbone)}"
            ) from None
        try:
            if path.suffix.lower() == ".safetensors":
                return load_file(path)
            return torch.load(path, map_location="cpu", weights_only=True)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError, ValueError, OSError):
            raise InputError(f"weights.{backbone}: {path} is damaged, or holds more than plain tensors") from None


def _random(backbone: str) -> Any:
    """With batch norm's statistics measured on smooth noise. At their defaults, features vanish or overflow."""
    import torch

    from .networks import Backbone

    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        made = Backbone(backbone).train()
        for module in made.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        made(torch.nn.functional.interpolate(255 * torch.rand(8, 3, 6, 6), 96, mode="bilinear").permute(0, 2, 3, 1))
    return made.network.state_dict()


def _checked(backbone: str, found: Any, source: str | None) -> bytes:
    """Every tensor that the backbone needs, and no classifier."""
    from safetensors.torch import save

    from .networks import Backbone

    found = found.get("state_dict", found) if isinstance(found, dict) else {}
    found = {str(name).removeprefix("module."): tensor for name, tensor in found.items()}
    needed = Backbone(backbone).network.state_dict()
    found = {name: tensor for name, tensor in needed.items() if name.endswith("num_batches_tracked")} | found
    if wrong := [
        name
        for name, tensor in needed.items()
        if name not in found or found[name].squeeze().shape != tensor.squeeze().shape
    ]:
        raise InputError(
            f"weights.{backbone}: {source} is not a {backbone}; it lacks or has another shape for {some(wrong, 3)}"
        )
    # A deeper ResNet holds every tensor of a shallower one.
    families = {name.split(".")[0] for name in needed}
    if extra := [name for name in found if name not in needed and name.split(".")[0] in families]:
        raise InputError(f"weights.{backbone}: {source} is not a {backbone}; it also has {some(extra, 3)}")
    return save(
        {name: found[name].reshape(tensor.shape).to(tensor.dtype).contiguous() for name, tensor in needed.items()}
    )
