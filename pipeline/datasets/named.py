"""The datasets that an experiment can name without a path."""

from dataclasses import dataclass, field
from typing import Literal

from ..settings import Method

Medium = Literal["images", "clips"]
_IDX_FILES = tuple(f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1"))


@dataclass(frozen=True)
class Named:
    medium: Medium
    readable: bool = True  # False for those that can be planned but not yet run.
    downloads: tuple[str, ...] = ()
    system_folder: str | None = None  # Where a Linux package installs it.
    method: Method = field(default_factory=Method)


NAMED = {
    "digits": Named("images"),
    "mnist": Named(
        "images", downloads=tuple(f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}" for name in _IDX_FILES)
    ),
    "fashion-mnist": Named(
        "images",
        downloads=tuple(
            f"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/{name}"
            for name in _IDX_FILES
        ),
        system_folder="/usr/share/datasets/fashion-mnist",
    ),
    "cifar10": Named("images", readable=False),
    "cifar100": Named("images", readable=False),
    "mosquito": Named("images", readable=False),
    "fruitsgb": Named("images", readable=False),
    "isic-melanoma": Named("images", readable=False, method=Method(metric="balanced_accuracy")),
    "hmdb51": Named("clips", readable=False),
    "lmtd": Named("clips", readable=False),
    "ucf101": Named("clips", readable=False),
}
