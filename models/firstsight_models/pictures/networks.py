"""StackGAN's convolutional networks, at any size that is a power of two."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from firstsight_models.generative.layers import SLOPE
from firstsight_models.pictures.album import resized

COARSEST = 4
FEWEST_CHANNELS = 16
RESIDUAL_BLOCKS = 2


@dataclass(frozen=True)
class Pyramid:
    """`width` channels at 4 by 4 pixels, and half as many at each doubling."""

    width: int

    def channels(self, size: int) -> int:
        return max(self.width * COARSEST // size, FEWEST_CHANNELS)

    def up(self, start: int, end: int) -> nn.Sequential:
        """From channels at `start` pixels to colours at `end`, before the tanh."""
        layers = nn.Sequential()
        for size in _doublings(start, end):
            layers.extend([nn.Upsample(scale_factor=2), *_block(self.channels(size // 2), self.channels(size))])
        return layers.append(nn.Conv2d(self.channels(end), 3, 3, padding=1))

    def down(self, start: int, end: int = COARSEST) -> nn.Sequential:
        """From colours at `start` pixels to channels at `end`."""
        layers, channels = nn.Sequential(), 3
        for size in reversed(_doublings(end, start)):
            layers.extend([nn.Conv2d(channels, channels := self.channels(size // 2), 4, 2, 1), nn.LeakyReLU(SLOPE)])
        return layers


class Generator(nn.Module):
    def __init__(self, inputs: int, pyramid: Pyramid, size: int) -> None:
        super().__init__()
        channels = pyramid.channels(COARSEST)
        self.start = nn.Sequential(
            nn.Linear(inputs, channels * COARSEST**2, bias=False),
            nn.Unflatten(1, (channels, COARSEST, COARSEST)),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
        )
        self.up = pyramid.up(COARSEST, size)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.tanh(self.up(self.start(vectors).contiguous(memory_format=torch.channels_last)))


class Refiner(nn.Module):
    """It learns what to add to the enlarged sketch, so it starts no worse than that."""

    def __init__(self, code: int, pyramid: Pyramid, sketch: int, size: int) -> None:
        super().__init__()
        self._size, channels = size, pyramid.channels(middle := sketch // 4)
        self.down, self.join = pyramid.down(sketch, middle), _block(channels + code, channels)
        self.blocks = nn.ModuleList(
            _block(channels, channels) + _block(channels, channels)[:-1] for _ in range(RESIDUAL_BLOCKS)
        )
        self.up = pyramid.up(middle, size)
        for parameter in self.up[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, sketches: Tensor, codes: Tensor) -> Tensor:
        hidden = self.join(_beside(self.down(sketches), codes))
        for block in self.blocks:
            hidden = torch.relu(hidden + block(hidden))
        return torch.tanh(resized(torch.atanh(0.98 * sketches), self._size) + self.up(hidden))


class Discriminator(nn.Module):
    """Whether a picture is a photo, and fits the vector that it comes with."""

    def __init__(self, condition: int, pyramid: Pyramid, size: int) -> None:
        super().__init__()
        channels = pyramid.channels(COARSEST)
        self.down = pyramid.down(size)
        self.verdict = nn.Sequential(
            nn.Conv2d(channels + condition, channels, 3, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(channels, 1, COARSEST),
        )

    def loss(self, real: Tensor, fakes: Tensor, conditions: Tensor, wrong: Tensor) -> Tensor:
        """A photo with a `wrong` vector counts as fake. `fakes` may hold several batches for the same conditions."""
        of_real, of_fakes = self.down(torch.cat([real, fakes.detach()])).split([len(real), len(fakes)])
        mistaken = softplus(self._logits(of_real, wrong)).mean() + softplus(self._logits(of_fakes, conditions)).mean()
        return softplus(-self._logits(of_real, conditions)).mean() + mistaken / 2

    def doubt(self, fakes: Tensor, conditions: Tensor) -> Tensor:
        """The generator's loss."""
        return softplus(-self._logits(self.down(fakes), conditions)).mean()

    def _logits(self, hidden: Tensor, conditions: Tensor) -> Tensor:
        logits: Tensor = self.verdict(_beside(hidden, conditions.repeat(len(hidden) // len(conditions), 1)))
        return logits


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def _beside(hidden: Tensor, vectors: Tensor) -> Tensor:
    tiles = vectors[..., None, None].expand(-1, -1, *hidden.shape[2:])
    return torch.cat([hidden, tiles], dim=1).contiguous(memory_format=torch.channels_last)


def _doublings(start: int, end: int) -> list[int]:
    return [start << power for power in range(1, (end // start).bit_length())]
