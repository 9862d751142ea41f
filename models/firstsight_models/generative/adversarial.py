"""A generator of features G(z, a), trained against a critic that is told the description a too."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from firstsight_models.generative.layers import Critic, Perceptron
from firstsight_models.generative.learner import descend
from firstsight_models.generative.lessons import Lessons
from firstsight_models.generative.method import AS_PUBLISHED, GenerativeSettings, Share
from firstsight_models.generative.sampler import Sampler
from firstsight_models.graph import Graph

BETAS = (0.5, 0.999)
PUBLISHED_SIZES = {**AS_PUBLISHED, "hidden": 4096, "latent": 312, "batch": 64, "rate": 1e-4, "critic_steps": 5}


@dataclass(frozen=True)
class AdversarialSettings(GenerativeSettings):
    whitening: Share = 0.75
    critic_steps: PositiveInt = 5
    """For each step of the generator."""


class Adversaries(Sampler):
    settings: AdversarialSettings

    def __init__(self, lessons: Lessons, settings: AdversarialSettings) -> None:
        super().__init__(lessons, settings)
        self.generator = Perceptron(settings.latent + lessons.description_width, settings.hidden, lessons.width)
        self.critic = Critic(lessons.width + lessons.description_width, settings.hidden)

    @abstractmethod
    def generator_loss(self, real: Tensor, labels: Tensor) -> Tensor: ...

    def critic_loss(self, real: Tensor, labels: Tensor) -> Tensor:
        descriptions = self.blurred(self.lessons.descriptions[labels])
        with torch.no_grad():
            fake = self.generate(descriptions)
        return self.critic.loss(real, fake, descriptions)

    def generate(self, descriptions: Tensor) -> Tensor:
        noise = torch.randn(len(descriptions), self.settings.latent, device=descriptions.device)
        return self.generator.forward(noise, descriptions)

    def optimisers(self) -> list[Optimizer]:
        critics = nn.ModuleList(each for each in self.children() if isinstance(each, Critic))
        others = nn.ModuleList(each for each in self.children() if not isinstance(each, Critic))
        return [Adam(side.parameters(), betas=BETAS, fused=True) for side in (critics, others)]

    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        for _ in range(self.settings.critic_steps):
            descend(optimisers[0], self.critic_loss(*self.lessons.photos.batch(self.settings.batch)))
        return descend(optimisers[1], self.generator_loss(*self.lessons.photos.batch(self.settings.batch)))

    def generated(self, graph: Graph, count: int) -> str:
        descriptions = graph("Expand", self.lessons.description(graph), [count, 1])
        noise = self.fixed_noise(count, self.settings.latent)
        return self.generator.nodes(graph, graph("Concat", noise, descriptions, axis=1))
