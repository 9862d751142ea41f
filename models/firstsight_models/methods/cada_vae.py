"""`cada-vae`: a VAE for photos and one for descriptions, aligned in one latent space (Schönfeld et al., 2019).

    loss = |x - Dx(zx)| + |a - Da(za)| + divergence_weight * (KL(zx) + KL(za))
         + cross_weight * (|x - Dx(za)| + |a - Da(zx)|) + distance_weight * Wasserstein(zx, za)

Errors are L1, summed over coordinates. Each weight rises from zero over its own part of training. A photo's query is
its latent mean. Sampling is the textbook's, not that of the authors' code, which shares one draw among all coordinates.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.optim import Adam, Optimizer

from firstsight_models.generative.layers import Normal, Perceptron
from firstsight_models.generative.learner import descend
from firstsight_models.generative.lessons import Lessons
from firstsight_models.generative.method import AS_PUBLISHED, Generative, GenerativeSettings, Presets
from firstsight_models.generative.sampler import Sampler
from firstsight_models.graph import Graph

# The shares of training at which each weight starts to rise, and is full.
DIVERGENCE_WARM_UP, CROSS_WARM_UP, DISTANCE_WARM_UP = (0.0, 0.93), (0.21, 0.75), (0.06, 0.22)


@dataclass(frozen=True)
class CadaVaeSettings(GenerativeSettings):
    divergence_weight: NonNegativeFloat = 0.25
    cross_weight: NonNegativeFloat = 2.37
    distance_weight: NonNegativeFloat = 8.13

    presets: ClassVar[Presets] = {
        "paper": {**AS_PUBLISHED, "hidden": 1560, "steps": 14_100, "batch": 50, "rate": 1.5e-4, "samples": 400}
    }


class AlignedVaes(Sampler):
    """All but the encoder of classes."""

    settings: CadaVaeSettings

    def __init__(self, lessons: Lessons, settings: CadaVaeSettings) -> None:
        super().__init__(lessons, settings)
        hidden, latent = settings.hidden, settings.latent
        self.photo_encoder = Perceptron(lessons.width, hidden, 2 * latent)
        self.photo_decoder = Perceptron(latent, hidden, lessons.width)
        self.class_decoder = Perceptron(latent, hidden, lessons.description_width)

    @abstractmethod
    def loss(self, photos: Tensor, labels: Tensor, progress: float) -> Tensor: ...

    @abstractmethod
    def class_code(self, graph: Graph) -> str:
        """The nodes that give one class's latent means and log-variances."""

    def optimisers(self) -> list[Optimizer]:
        return [Adam(self.parameters(), fused=True)]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        return descend(optimisers[0], self.loss(*self.lessons.photos.batch(self.settings.batch), progress))

    def aligned(self, photos: Tensor, labels: Tensor, of_classes: Normal, progress: float) -> Tensor:
        """The loss, given the latent distribution of each photo's class."""
        settings, descriptions = self.settings, self.lessons.descriptions[labels]
        of_photos = Normal(self.photo_encoder(photos))

        def error(for_photos: Tensor, for_classes: Tensor) -> Tensor:
            photo_errors = self.photo_decoder.forward(for_photos) - photos
            class_errors = self.class_decoder.forward(for_classes) - descriptions
            return (photo_errors.abs().sum() + class_errors.abs().sum()) / len(photos)

        def warm(weight: float, span: tuple[float, float]) -> float:
            return float(np.interp(progress, span, (0, weight)))

        from_photos, from_classes = of_photos.sample(), of_classes.sample()
        return (
            error(from_photos, from_classes)
            + warm(settings.divergence_weight, DIVERGENCE_WARM_UP) * (of_photos.divergence() + of_classes.divergence())
            + warm(settings.cross_weight, CROSS_WARM_UP) * error(from_classes, from_photos)
            + warm(settings.distance_weight, DISTANCE_WARM_UP) * of_photos.distance(of_classes)
        )

    def generated(self, graph: Graph, count: int) -> str:
        mean, log_variance = graph.several(2, "Split", self.class_code(graph), num_outputs=2)
        spread = graph("Exp", graph("Mul", log_variance, 0.5))
        return graph("Add", mean, graph("Mul", spread, self.fixed_noise(count, self.settings.latent)))

    def query(self, graph: Graph, projected: str) -> str:
        return graph("Slice", self.photo_encoder.nodes(graph, projected), [0], [self.settings.latent], [1])

    def encoded(self, projected: Tensor) -> Tensor:
        return Normal(self.photo_encoder(projected)).sample()


class CadaVaeNetworks(AlignedVaes):
    def __init__(self, lessons: Lessons, settings: CadaVaeSettings) -> None:
        super().__init__(lessons, settings)
        self.class_encoder = Perceptron(lessons.description_width, settings.hidden, 2 * settings.latent)

    def loss(self, photos: Tensor, labels: Tensor, progress: float) -> Tensor:
        codes = self.class_encoder(self.blurred(self.lessons.descriptions[labels]))
        return self.aligned(photos, labels, Normal(codes), progress)

    def class_code(self, graph: Graph) -> str:
        return self.class_encoder.nodes(graph, self.lessons.description(graph))


class CadaVae(Generative):
    Settings: ClassVar = CadaVaeSettings
    Networks: ClassVar = CadaVaeNetworks
