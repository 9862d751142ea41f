"""Networks that make samples of a class's features from its description."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from firstsight.runtime import Floats
from firstsight_models.generative.learner import Learner
from firstsight_models.generative.lessons import Lessons
from firstsight_models.graph import Graph


class Sampler(Learner):
    def __init__(self, lessons: Lessons, settings: Any) -> None:
        super().__init__(settings)
        self.lessons = lessons

    @abstractmethod
    def generated(self, graph: Graph, count: int) -> str:
        """Samples of one class, the same on every run: (count, query width)."""

    def query(self, graph: Graph, projected: str) -> str:
        return projected

    def encoded(self, projected: Tensor) -> Tensor:
        """Real photos as samples of the same kind."""
        return projected

    def blurred(self, descriptions: Tensor) -> Tensor:
        return descriptions.add(torch.randn_like(descriptions), alpha=self.settings.blur)

    def fixed_noise(self, count: int, width: int) -> Floats:
        return paired_noise(count, width, self.lessons.data.seed)


def paired_noise(count: int, width: int, seed: int) -> Floats:
    """In opposite pairs, so that a mean over them settles sooner."""
    half = np.random.default_rng(seed).standard_normal((-(-count // 2), width), np.float32)
    return np.concatenate([half, -half])[:count]
