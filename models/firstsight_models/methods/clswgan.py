"""`clswgan`: f-CLSWGAN, a Wasserstein GAN for features with a classification loss (Xian et al., 2018).

    generator's loss = -E D(G(z, a), a) - classifier_weight * E log P(y | G(z, a))

P is a softmax over the seen classes, fitted to their real features beforehand and then frozen.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from firstsight_models.generative.adversarial import PUBLISHED_SIZES, AdversarialSettings, Adversaries
from firstsight_models.generative.lessons import Lessons, tensor
from firstsight_models.generative.method import Generative, Presets
from firstsight_models.methods.logistic import fit_logistic, one_of_all

RIDGE = 10.0


@dataclass(frozen=True)
class ClswganSettings(AdversarialSettings):
    blur: NonNegativeFloat = 0.3
    steps: PositiveInt = 600
    rate: PositiveFloat = 0.0002
    classifier_weight: NonNegativeFloat = 0.01

    presets: ClassVar[Presets] = {"paper": {**PUBLISHED_SIZES, "steps": 6200}}


class ClswganNetworks(Adversaries):
    settings: ClswganSettings

    def __init__(self, lessons: Lessons, settings: ClswganSettings) -> None:
        super().__init__(lessons, settings)
        real = lessons.data.with_features(lessons.projected(lessons.data).numpy())
        weights, biases = fit_logistic(real, np.eye(len(real.counts)), one_of_all, RIDGE)
        self.weights, self.biases = nn.Buffer(tensor(weights)), nn.Buffer(tensor(biases))

    def generator_loss(self, real: Tensor, labels: Tensor) -> Tensor:
        descriptions = self.blurred(self.lessons.descriptions[labels])
        fake = self.generate(descriptions)
        misclassified = cross_entropy(fake @ self.weights + self.biases, labels)
        return self.settings.classifier_weight * misclassified - self.critic.forward(fake, descriptions).mean()


class Clswgan(Generative):
    Settings: ClassVar = ClswganSettings
    Networks: ClassVar = ClswganNetworks
