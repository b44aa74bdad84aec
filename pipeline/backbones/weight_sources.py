"""A backbone's tensors from wherever the experiment says: a file, Hugging Face, torchvision or a random draw."""

import hashlib
import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from ..common.errors import InputError
from ..common.formatting import some
from ..datasets.download import Download, DownloadFailed, download
from . import is_weights_file, weights_advice
from .networks import Backbone

_LOAD_ERRORS = (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError, ValueError, OSError)


def read_weights(backbone: str, source: str | None, download_folder: Path) -> dict[str, np.ndarray]:
    """Every tensor that the backbone needs, and no classifier."""
    if source is None:
        loaded = _from_torchvision(backbone, download_folder)
    elif is_weights_file(source):
        loaded = _load(backbone, Path(source))
    else:
        loaded = _from_hugging_face(backbone, source)
    return _fitted(backbone, loaded, source or "torchvision's file")


def random_weights(backbone: str) -> dict[str, np.ndarray]:
    """With batch norm's statistics measured on smooth noise. At their defaults, features vanish or overflow."""
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        network = Backbone(backbone).train()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        noise = torch.nn.functional.interpolate(255 * torch.rand(8, 3, 6, 6), 96, mode="bilinear")
        network(noise.permute(0, 2, 3, 1))
    return {name: tensor.contiguous().numpy() for name, tensor in network.network.state_dict().items()}


def _from_torchvision(backbone: str, download_folder: Path) -> Any:
    file = Download(torchvision.models.get_model_weights(backbone).DEFAULT.url)
    in_torch_cache = Path(torch.hub.get_dir(), "checkpoints", file.name)
    if in_torch_cache.is_file() and _has_published_checksum(in_torch_cache):
        return _load(backbone, in_torch_cache)
    folder = download_folder / Path(file.name).stem
    try:
        download([file], folder)
        if not _has_published_checksum(folder / file.name):
            raise DownloadFailed(f"{file.url} does not have its published checksum")
        return _load(backbone, folder / file.name)
    except DownloadFailed as error:
        raise InputError(f"could not get the weights of {backbone}: {error}. {weights_advice(backbone)}") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _has_published_checksum(path: Path) -> bool:
    """torchvision ends each file's name with the first digits of its SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().startswith(path.stem.rpartition("-")[2])


def _from_hugging_face(backbone: str, repository: str) -> Any:
    try:
        path = hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # The hub's errors have no common base: they are those of its HTTP library.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"could not get the weights of {backbone} from {repository} ({cause}). {weights_advice(backbone)}"
        ) from None
    return _load(backbone, Path(path))


def _load(backbone: str, path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except _LOAD_ERRORS:
        raise InputError(f"weights.{backbone}: {path} is damaged, or holds more than plain tensors") from None


def _fitted(backbone: str, loaded: Any, source: str) -> dict[str, np.ndarray]:
    state = loaded.get("state_dict", loaded) if isinstance(loaded, dict) else {}
    needed = Backbone(backbone).network.state_dict()
    given = {name: tensor for name, tensor in needed.items() if name.endswith("num_batches_tracked")}
    given |= {str(name).removeprefix("module."): tensor for name, tensor in state.items()}
    mismatch = f"weights.{backbone}: {source} is not a {backbone}"

    wrong = [
        name for name in needed if name not in given or given[name].squeeze().shape != needed[name].squeeze().shape
    ]
    if wrong:
        raise InputError(f"{mismatch}; it lacks or has another shape for {some(wrong, 3)}")
    # A deeper ResNet holds every tensor of a shallower one.
    blocks = {name.split(".")[0] for name in needed}
    extra = [name for name in given if name not in needed and name.split(".")[0] in blocks]
    if extra:
        raise InputError(f"{mismatch}; it also has {some(extra, 3)}")
    return {
        name: given[name].detach().reshape(tensor.shape).to(tensor.dtype).contiguous().numpy()
        for name, tensor in needed.items()
    }
