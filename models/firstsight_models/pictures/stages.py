"""The two stages of VAE-StackGAN: a sketch from noise and a sentence, and then its refinement."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.optim import Adam, Optimizer

from firstsight_models.generative.adversarial import BETAS
from firstsight_models.generative.grouped import Grouped
from firstsight_models.generative.layers import Normal
from firstsight_models.generative.learner import Learner, descend
from firstsight_models.pictures.album import Album, resized
from firstsight_models.pictures.mobilenet import MobileNet
from firstsight_models.pictures.networks import COARSEST, Discriminator, Generator, Pyramid, Refiner

CODE_DIVERGENCE = 2.0
# The variance that the VAE expects of a pixel's error, twice. The larger, the less its latent vector says of a photo.
PIXEL_NOISE = 10.0


@dataclass(frozen=True)
class Plan:
    size: int
    width: int
    latent: int
    steps: int
    batch: int
    rate: float
    blur: float
    vae_weight: float
    class_weight: float


class Stage(Learner):
    settings: Plan

    def __init__(self, plan: Plan, album: Album, sentences: Grouped, judge: MobileNet) -> None:
        """`judge` is frozen, and knows the album's classes."""
        super().__init__(plan)
        self.album, self.sentences, self.judge = album, sentences, judge
        self.augmentation = nn.Linear(sentences.items.shape[1], 2 * plan.latent)
        self.discriminator = Discriminator(sentences.items.shape[1], Pyramid(plan.width), plan.size)

    @abstractmethod
    def forward(self, noise: Tensor, sentences: Tensor) -> Tensor:
        """The finished pictures, with nothing left to chance."""

    @abstractmethod
    def attempt(self, real: Tensor, sentences: Tensor, codes: Tensor) -> tuple[Tensor, Tensor | float]:
        """A batch of sampled pictures followed by any of reconstructed ones, and the VAE's loss."""

    def optimisers(self) -> list[Optimizer]:
        judging = set(self.discriminator.parameters())
        drawing = [each for each in self.parameters() if each.requires_grad and each not in judging]
        return [Adam(side, betas=BETAS) for side in (self.discriminator.parameters(), drawing)]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        plan, classes = self.settings, len(self.album.counts)
        real, labels = self.album.batch(plan.batch)
        real, others = resized(real, plan.size), (labels + torch.randint_like(labels, 1, max(classes, 2))) % classes
        sentences, wrong = (self._blurred(self.sentences.draw(each)) for each in (labels, others))
        code = Normal(self.augmentation(sentences))
        fakes, loss = self.attempt(real, sentences, code.sample())
        descend(optimisers[0], self.discriminator.loss(real, fakes, sentences, wrong))
        loss = loss + self.discriminator.doubt(fakes, sentences) + CODE_DIVERGENCE * code.divergence() / plan.latent
        if plan.class_weight:
            judged = slice((plan.batch + 1) // 2)  # The judge costs as much as all the rest.
            loss = loss + plan.class_weight * cross_entropy(self.judge(fakes[judged]), labels[judged])
        return descend(optimisers[1], loss)

    def code(self, sentences: Tensor) -> Tensor:
        return Normal(self.augmentation(sentences)).mean

    def _blurred(self, sentences: Tensor) -> Tensor:
        return sentences.add(torch.randn_like(sentences), alpha=self.settings.blur)


class Sketching(Stage):
    """Its generator is also the decoder of a VAE, unless `vae_weight` is 0."""

    def __init__(self, plan: Plan, album: Album, sentences: Grouped, judge: MobileNet) -> None:
        super().__init__(plan, album, sentences, judge)
        pyramid = Pyramid(plan.width)
        self.generator = Generator(2 * plan.latent, pyramid, plan.size)
        self.encoder = pyramid.down(plan.size).extend(
            [nn.Flatten(), nn.Linear(pyramid.channels(COARSEST) * COARSEST**2, 2 * plan.latent)]
        )

    def forward(self, noise: Tensor, sentences: Tensor) -> Tensor:
        return self.generator.forward(torch.cat([noise, self.code(sentences)], dim=1))

    def attempt(self, real: Tensor, sentences: Tensor, codes: Tensor) -> tuple[Tensor, Tensor | float]:
        if not self.settings.vae_weight:
            return self.generator.forward(torch.cat([torch.randn_like(codes), codes], dim=1)), 0.0
        latent = Normal(self.encoder(real))
        noises = torch.cat([torch.randn_like(codes), latent.sample()])
        fakes = self.generator.forward(torch.cat([noises, codes.repeat(2, 1)], dim=1))
        loss = mse_loss(fakes[len(real) :], real) + PIXEL_NOISE * latent.divergence() / real[0].numel()
        return fakes, self.settings.vae_weight * loss


class Refining(Stage):
    def __init__(self, plan: Plan, first: Sketching) -> None:
        """`first` is frozen."""
        super().__init__(plan, first.album, first.sentences, first.judge)
        self.first = first
        self.refiner = Refiner(plan.latent, Pyramid(plan.width), first.settings.size, plan.size)

    def forward(self, noise: Tensor, sentences: Tensor) -> Tensor:
        return self.refiner.forward(self.first.forward(noise, sentences), self.code(sentences))

    def attempt(self, real: Tensor, sentences: Tensor, codes: Tensor) -> tuple[Tensor, Tensor | float]:
        """One batch, whose second half refines reconstructions."""
        noise, half = torch.randn_like(codes), (len(real) + 1) // 2
        if self.settings.vae_weight:
            noise[half:] = Normal(self.first.encoder(resized(real[half:], self.first.settings.size))).sample()
        return self.refiner.forward(self.first.forward(noise, sentences), codes), 0.0
