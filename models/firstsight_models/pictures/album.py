"""Photos as networks take and give them: (batch, 3, size, size), from -1 to 1."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from firstsight_models.data.seen import Seen
from firstsight_models.generative.grouped import Grouped

# The furthest that a picture is shifted, as a share of its side.
SHIFT = 1 / 16


class Album(Grouped):
    def __init__(self, data: Seen) -> None:
        """The data's pool holds pixels."""
        super().__init__(torch.from_numpy(data.features[np.argsort(data.labels, kind="stable")]), data.counts)

    def draw(self, labels: Tensor) -> Tensor:
        return varied(from_pixels(super().draw(labels)))


def varied(pictures: Tensor) -> Tensor:
    """Half of them mirrored, and all shifted a little."""
    size, reach = pictures.shape[-1], int(pictures.shape[-1] * SHIFT)
    mirrored = torch.where(torch.rand_like(pictures[:, :1, :1, :1]) < 0.5, pictures, pictures.flip(3))
    top, left = torch.randint(2 * reach + 1, [2]).tolist()
    shifted = pad(mirrored, [reach] * 4, "reflect")[..., top : top + size, left : left + size]
    return shifted.contiguous(memory_format=torch.channels_last)


def resized(pictures: Tensor, size: int) -> Tensor:
    mode = "bilinear" if size > pictures.shape[-1] else "area"
    result: Tensor = pictures if size == pictures.shape[-1] else interpolate(pictures, (size, size), mode=mode)
    return result


def from_pixels(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2).float() / 127.5 - 1


def to_pixels(pictures: Tensor) -> Tensor:
    """(batch, size, size, 3), from 0 to 255."""
    return ((pictures.permute(0, 2, 3, 1) + 1) * 127.5).round()
