"""The MobileNet that learns from photos and generated pictures, and then serves as the bundle's backbone."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch.optim import Adam, Optimizer

from firstsight_models.generative.grouped import Grouped
from firstsight_models.generative.learner import Course, Learner, descend
from firstsight_models.pictures.album import Album, from_pixels, resized, varied

NAME = "mobilenetv3_small_100"
# Smaller pictures are enlarged to this, or its last layers would have only two by two places to look at.
LEAST_SIZE = 96
SMOOTHING = 0.1
# An ImageNet photo's mean and spread, where pixels run from -1 to 1.
MEAN, SPREAD = -0.1, 0.45


class MobileNet(nn.Module):
    def __init__(self, trunk: Any, classes: int, size: int) -> None:
        """`trunk` is copied. `size` is that of real photos."""
        super().__init__()
        self.trunk, self._size = deepcopy(trunk).to(memory_format=torch.channels_last), max(size, LEAST_SIZE)
        self.head = nn.Linear(trunk.head_hidden_size, classes)
        self.train().requires_grad_()

    def forward(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(pictures))
        return logits

    def features(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.trunk(resized((pictures - MEAN) / SPREAD, self._size))
        return features


class AsBackbone(nn.Module):
    def __init__(self, network: MobileNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return normalize(self.network.features(from_pixels(pixels)))


class Classifying(Learner):
    """A softmax over the album's classes."""

    def __init__(self, course: Course, album: Album, trunk: Any, classes: int) -> None:
        super().__init__(course)
        self.album, self.network = album, MobileNet(trunk, classes, album.items.shape[1])

    def batch(self) -> tuple[Tensor, Tensor]:
        return self.album.batch(self.settings.batch)

    def optimisers(self) -> list[Optimizer]:
        return [Adam(self.network.parameters())]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        pictures, labels = self.batch()
        return descend(optimisers[0], cross_entropy(self.network(pictures), labels, label_smoothing=SMOOTHING))


class WithGenerated(Classifying):
    """Half of each batch is generated, for seen classes too: else whatever looks generated would be unseen."""

    def __init__(self, course: Course, album: Album, trunk: Any, painter: Learner, sentences: Grouped) -> None:
        """`sentences` holds the album's classes, and then the others."""
        super().__init__(course, album, trunk, len(sentences.counts))
        self.painter, self.sentences = painter, sentences

    def batch(self) -> tuple[Tensor, Tensor]:
        half = (self.settings.batch + 1) // 2
        (real, seen), (sentences, labels) = self.album.batch(half), self.sentences.batch(half)
        noise = torch.randn(half, self.painter.settings.latent, device=real.device)
        generated = varied(resized(self.painter(noise, sentences), real.shape[-1]))
        return torch.cat([real, generated]), torch.cat([seen, labels])
