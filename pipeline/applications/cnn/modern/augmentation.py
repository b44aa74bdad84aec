"""Random shifts and flips of a whole batch at once."""

import torch
from torch import Tensor


def augmented(images: Tensor, shift: int, flip: bool) -> Tensor:
    """Each image moves by up to `shift` pixels each way, with reflected edges. Draws from torch's generator."""
    count, _, height, width = images.shape
    rows, columns = _shifted(count, height, shift), _shifted(count, width, shift)
    if flip:
        columns = torch.where(torch.rand(count, 1) < 0.5, columns.flip(1), columns)
    by_pixel = images.permute(0, 2, 3, 1)
    return by_pixel[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def _shifted(count: int, length: int, shift: int) -> Tensor:
    places = (torch.arange(length) + torch.randint(-shift, shift + 1, (count, 1))).abs()
    return (length - 1) - (length - 1 - places).abs()
