"""`vaegan` and `vaegan-d2`: f-VAEGAN, whose generator is also the decoder of a conditional VAE (Xian et al., 2019).

    loss of E and G = KL(E(x, a)) + |x - G(z, a)|^2 / 2 - critic_weight * E D1(G(z', a), a)

z is drawn from E(x, a), and z' from N(0, I). `vaegan-d2` adds a critic D2 that is told no description. It compares
unlabelled photos with features generated for the table's unseen classes, drawn equally often. The paper is told which
unlabelled photos are of unseen classes. Here, `gaussian` picks them out beforehand.

The reconstruction error is squared, where the paper has the cross-entropy of features scaled to [0, 1].
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from firstsight_models.generative.adversarial import PUBLISHED_SIZES, AdversarialSettings, Adversaries
from firstsight_models.generative.layers import Critic, Normal, Perceptron
from firstsight_models.generative.lessons import Lessons, tensor
from firstsight_models.generative.method import Generative, Presets
from firstsight_models.methods.base import Needs


@dataclass(frozen=True)
class VaeganSettings(AdversarialSettings):
    rate: PositiveFloat = 0.0005
    critic_steps: PositiveInt = 1
    critic_weight: NonNegativeFloat = 1.0

    presets: ClassVar[Presets] = {"paper": {**PUBLISHED_SIZES, "steps": 66_000, "critic_weight": 10.0}}


@dataclass(frozen=True)
class VaeganD2Settings(VaeganSettings):
    blur: NonNegativeFloat = 0.7
    rate: PositiveFloat = 0.002
    critic_steps: PositiveInt = 2
    critic_weight: NonNegativeFloat = 0.3
    unlabelled_weight: NonNegativeFloat = 0.5


class VaeganNetworks(Adversaries):
    settings: VaeganSettings

    def __init__(self, lessons: Lessons, settings: VaeganSettings) -> None:
        super().__init__(lessons, settings)
        self.encoder = Perceptron(lessons.width + lessons.description_width, settings.hidden, 2 * settings.latent)

    def generator_loss(self, real: Tensor, labels: Tensor) -> Tensor:
        descriptions = self.blurred(self.lessons.descriptions[labels])
        code = Normal(self.encoder(real, descriptions))
        error = (self.generator.forward(code.sample(), descriptions) - real).square().sum(dim=1).mean() / 2
        realism = self.critic.forward(self.generate(descriptions), descriptions).mean()
        return code.divergence() + error - self.settings.critic_weight * realism


class VaeganD2Networks(VaeganNetworks):
    settings: VaeganD2Settings

    def __init__(self, lessons: Lessons, settings: VaeganD2Settings) -> None:
        super().__init__(lessons, settings)
        given = lessons.data.unlabelled
        assert given
        self.blind_critic = Critic(lessons.width, settings.hidden)
        self.unlabelled = nn.Buffer(tensor(lessons.project(given.features)), persistent=False)
        self.unseen = nn.Buffer(lessons.described(given.unseen))

    def critic_loss(self, real: Tensor, labels: Tensor) -> Tensor:
        with torch.no_grad():
            fake = self.generate(self._drawn(self.unseen))
        return super().critic_loss(real, labels) + self.blind_critic.loss(self._drawn(self.unlabelled), fake)

    def generator_loss(self, real: Tensor, labels: Tensor) -> Tensor:
        realism = self.blind_critic.forward(self.generate(self._drawn(self.unseen))).mean()
        return super().generator_loss(real, labels) - self.settings.unlabelled_weight * realism

    def _drawn(self, rows: Tensor) -> Tensor:
        return rows[torch.randint(len(rows), [self.settings.batch], device=rows.device)]


class Vaegan(Generative):
    Settings: ClassVar = VaeganSettings
    Networks: ClassVar = VaeganNetworks


class VaeganD2(Generative):
    Settings: ClassVar = VaeganD2Settings
    Networks: ClassVar = VaeganD2Networks
    needs: ClassVar = Needs(unlabelled=True)
