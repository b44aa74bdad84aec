"""BN-Inception, from Figure 5 of Ioffe and Szegedy (2015). Layers have the names that published weight files use."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(NamedTuple):
    """The number of filters in each branch. A block with no 1x1 halves the image, and passes its pooled input on."""

    direct: int  # 1x1
    single_reduce: int
    single: int  # 3x3
    double_reduce: int
    double: int  # Two 3x3 in a row.
    pooling: str
    projection: int


BLOCKS = {
    "3a": Block(64, 64, 64, 64, 96, "average", 32),
    "3b": Block(64, 64, 96, 64, 96, "average", 64),
    "3c": Block(0, 128, 160, 64, 96, "max", 0),
    "4a": Block(224, 64, 96, 96, 128, "average", 128),
    "4b": Block(192, 96, 128, 96, 128, "average", 128),
    "4c": Block(160, 128, 160, 128, 160, "average", 128),
    "4d": Block(96, 128, 192, 160, 192, "average", 128),
    "4e": Block(0, 128, 192, 192, 256, "max", 0),
    "5a": Block(352, 192, 320, 160, 224, "average", 128),
    "5b": Block(352, 192, 320, 192, 224, "max", 128),
}


class BnInception(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self._add("conv1_7x7_s2", 3, 64, 7, 2)
        self._add("conv2_3x3_reduce", 64, 64, 1)
        self._add("conv2_3x3", 64, 192, 3)
        channels = 192
        for block, (direct, reduce, single, double_reduce, double, _, projection) in BLOCKS.items():
            name, stride = f"inception_{block}", 1 if direct else 2
            self._add(f"{name}_3x3_reduce", channels, reduce, 1)
            self._add(f"{name}_3x3", reduce, single, 3, stride)
            self._add(f"{name}_double_3x3_reduce", channels, double_reduce, 1)
            self._add(f"{name}_double_3x3_1", double_reduce, double, 3)
            self._add(f"{name}_double_3x3_2", double, double, 3, stride)
            if direct:
                self._add(f"{name}_1x1", channels, direct, 1)
                self._add(f"{name}_pool_proj", channels, projection, 1)
            channels = direct + single + double + (projection or channels)

    def forward(self, images: Tensor) -> Tensor:
        images = self.stem(images)
        for block in BLOCKS:
            images = self.block(block, images)
        return images.mean((2, 3))

    def layers(self) -> dict[str, nn.Module]:
        """The stem and each block, as modules that share this one's parameters."""
        blocks = {block: _Part(self, partial(self.block, block), f"inception_{block}_") for block in BLOCKS}
        return {"stem": _Part(self, self.stem, "conv"), **blocks}

    def stem(self, images: Tensor) -> Tensor:
        images = _halve(self._through(images, "conv1_7x7_s2"))
        return _halve(self._through(images, "conv2_3x3_reduce", "conv2_3x3"))

    def block(self, block: str, images: Tensor) -> Tensor:
        def branch(inputs: Tensor, *layers: str) -> Tensor:
            return self._through(inputs, *(f"inception_{block}_{layer}" for layer in layers))

        middle = (
            branch(images, "3x3_reduce", "3x3"),
            branch(images, "double_3x3_reduce", "double_3x3_1", "double_3x3_2"),
        )
        if not BLOCKS[block].direct:
            return torch.cat([*middle, _halve(images)], 1)
        pool = functional.max_pool2d if BLOCKS[block].pooling == "max" else functional.avg_pool2d
        return torch.cat([branch(images, "1x1"), *middle, branch(pool(images, 3, 1, 1), "pool_proj")], 1)

    def _add(self, name: str, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        self.add_module(name, nn.Conv2d(inputs, outputs, size, stride, size // 2))
        self.add_module(f"{name}_bn", nn.BatchNorm2d(outputs))

    def _through(self, images: Tensor, *names: str) -> Tensor:
        for name in names:
            images = self.get_submodule(f"{name}_bn")(self.get_submodule(name)(images)).relu()
        return images


class _Part(nn.Module):
    def __init__(self, whole: nn.Module, compute: Callable[[Tensor], Tensor], prefix: str) -> None:
        super().__init__()
        self.own = nn.ModuleList(layer for name, layer in whole.named_children() if name.startswith(prefix))
        self._compute = compute

    def forward(self, images: Tensor) -> Tensor:
        return self._compute(images)


def _halve(images: Tensor) -> Tensor:
    """Caffe's pooling, which rounds up. Padded at the far edges, it agrees with the convolutions at any size."""
    height, width = images.shape[2:]
    return functional.max_pool2d(functional.pad(images, (0, 1 + width % 2, 0, 1 + height % 2)), 3, 2)
