"""The small networks that these methods are made of."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from firstsight_models.graph import Graph

SLOPE = 0.2
PENALTY_WEIGHT = 10.0


def layer_nodes(graph: Graph, layer: nn.Linear, vectors: str) -> str:
    return graph.linear(vectors, layer.weight.detach().numpy().T, layer.bias.detach().numpy())


class Perceptron(nn.Module):
    """One hidden layer. Its inputs are joined end to end."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)

    def forward(self, *inputs: Tensor) -> Tensor:
        outputs: Tensor = self.last(leaky_relu(self.first(torch.cat(inputs, dim=1)), SLOPE))
        return outputs

    def nodes(self, graph: Graph, inputs: str) -> str:
        return layer_nodes(graph, self.last, graph("LeakyRelu", layer_nodes(graph, self.first, inputs), alpha=SLOPE))


class Critic(Perceptron):
    """Scores real features above generated ones, with a slope held near 1 (WGAN-GP: Gulrajani et al., 2017)."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden, 1)

    def loss(self, real: Tensor, fake: Tensor, *conditions: Tensor) -> Tensor:
        """E D(fake) - E D(real) + 10 E (|grad D(between)| - 1)^2, with `between` drawn on the line joining them."""
        at_real, at_fake = (self.first(torch.cat([each, *conditions], dim=1)) for each in (real, fake))
        gap: Tensor = self.last((leaky_relu(at_fake, SLOPE) - leaky_relu(at_real, SLOPE)).mean(dim=0)) - self.last.bias
        # The first layer is linear, so the point between needs no pass of its own, and its gradient is a product.
        with torch.no_grad():
            between = at_fake.lerp(at_real, torch.rand_like(at_real[:, :1]))
            slopes = between.gt_(0).mul_(1 - SLOPE).add_(SLOPE)
        gradients = slopes @ (self.last.weight.T * self.first.weight[:, : real.shape[1]])
        return gap.squeeze() + PENALTY_WEIGHT * (_lengths(gradients) - 1).square().mean()


class Normal:
    """A batch of Gaussians with independent coordinates."""

    def __init__(self, parameters: Tensor) -> None:
        """Each row holds the means, and then the logarithms of the variances."""
        self.mean, self._log_variance = parameters.chunk(2, dim=1)
        self._spread = (self._log_variance / 2).exp()

    def sample(self) -> Tensor:
        return self.mean + self._spread * torch.randn_like(self.mean)

    def divergence(self) -> Tensor:
        """The mean KL divergence from N(0, I)."""
        return (self.mean.square() + self._spread.square() - 1 - self._log_variance).sum(dim=1).mean() / 2

    def distance(self, other: Self) -> Tensor:
        """The mean 2-Wasserstein distance, row by row."""
        return _lengths(torch.cat([self.mean - other.mean, self._spread - other._spread], dim=1)).mean()


def _lengths(rows: Tensor) -> Tensor:
    lengths: Tensor = rows.norm(dim=1)
    return lengths
