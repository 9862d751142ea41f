"""The network of the fusion methods, which predicts a class's mean features from its descriptions (DEM: Zhang,
Xiang and Gong, 2017).

    o = W_out sum_i w_i relu(W_i v_i)        loss = mean |x - o|^2 + decay |W|^2

Over a class's photos, that mean is the distance to their mean plus a constant, so a step takes all classes at once
and costs the same however many photos there are. DEM's last ReLU is left out, since features may be negative.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from firstsight.runtime import Floats
from firstsight_models.curves import Curve
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.semantics import Semantics

LEARNING_RATE = 0.01


class Tower:
    """It is trained with every w_i at 1."""

    def __init__(self, data: Seen, sources: Sequence[Semantics], hidden: int, decay: float, steps: int) -> None:
        self.sources = sources
        # Every target lies in the span of the classes' means, so the network works there, at a length of about 1.
        left, lengths, axes = np.linalg.svd(data.means - data.centre, full_matrices=False)
        scale = max(float(np.linalg.norm(lengths)), 1e-6) / len(left) ** 0.5
        self.axes = scale * axes
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(data.seed)
            self.branches = [nn.Linear(source.vectors.shape[1], hidden) for source in sources]
            self.last = nn.Linear(hidden, len(axes))
        losses = self._train(_tensor(left * lengths / scale), _tensor(data.counts / len(data.rows)), decay, steps)
        self.loss = Curve.numbered("step", "training loss", losses)

    def predict(self, graph: Graph, weights: Sequence[float] | None = None) -> str:
        """One class's mean features, less the centre of all photos, as coordinates along `axes`."""
        hidden = (
            graph("Mul", graph("Relu", _layer(graph, branch, source.vector(graph))), float(weight))
            for source, branch, weight in zip(self.sources, self.branches, weights or repeat(1), strict=False)
        )
        return _layer(graph, self.last, graph("Sum", *hidden))

    def _train(self, targets: Tensor, shares: Tensor, decay: float, steps: int) -> list[float]:
        inputs, layers = [_tensor(source.vectors) for source in self.sources], [*self.branches, self.last]
        groups: list[dict[str, Any]] = [
            {"params": [layer.weight for layer in layers], "weight_decay": 2 * decay},
            {"params": [layer.bias for layer in layers]},
        ]
        optimiser, losses = torch.optim.Adam(groups, LEARNING_RATE, fused=True), []
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            hidden = sum(branch(vectors).relu() for branch, vectors in zip(self.branches, inputs, strict=True))
            loss = shares @ (self.last(hidden) - targets).square().sum(dim=1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        return losses


def _tensor(array: Floats) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _layer(graph: Graph, layer: nn.Linear, vector: str) -> str:
    return graph.linear(vector, layer.weight.detach().numpy().T, layer.bias.detach().numpy())
