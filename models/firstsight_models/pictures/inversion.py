"""A decoder from a photo's query back to the photo (Xian et al., 2019).

    loss = 20 |decoded - photo| + |D's hidden features of decoded - those of photo| - log D(decoded, query)

The paper takes the second term from the backbone, which here is a graph without gradients.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torch.optim import Adam, Optimizer

from firstsight_models.generative.adversarial import BETAS
from firstsight_models.generative.learner import Course, Learner, descend
from firstsight_models.pictures.album import from_pixels, to_pixels
from firstsight_models.pictures.networks import Discriminator, Generator, Pyramid

PYRAMID = Pyramid(128)
PIXEL_WEIGHT = 20.0
# Noise on the queries, without which the decoder learns each photo by heart and nothing of their likenesses.
BLUR = 0.5


class Inverting(Learner):
    def __init__(self, course: Course, queries: Tensor, pixels: Tensor) -> None:
        """`queries` are standardised, and `pixels` are their photos'."""
        super().__init__(course)
        self.queries, self.pixels = nn.Buffer(queries, persistent=False), nn.Buffer(pixels, persistent=False)
        self.decoder = Generator(queries.shape[1], PYRAMID, pixels.shape[1])
        self.discriminator = Discriminator(queries.shape[1], PYRAMID, pixels.shape[1])

    def forward(self, queries: Tensor) -> Tensor:
        return to_pixels(self.decoder(queries))

    def optimisers(self) -> list[Optimizer]:
        return [Adam(side.parameters(), betas=BETAS) for side in (self.discriminator, self.decoder)]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        drawn = torch.randint(len(self.queries), [self.settings.batch], device=self.queries.device)
        real, queries = from_pixels(self.pixels[drawn]), self.queries[drawn]
        queries = queries.add(torch.randn_like(queries), alpha=BLUR)
        decoded = self.decoder(queries)
        descend(optimisers[0], self.discriminator.loss(real, decoded, queries, queries.roll(1, 0)))
        perceived = l1_loss(self.discriminator.down(decoded), self.discriminator.down(real).detach())
        loss = PIXEL_WEIGHT * l1_loss(decoded, real) + perceived + self.discriminator.doubt(decoded, queries)
        return descend(optimisers[1], loss)
