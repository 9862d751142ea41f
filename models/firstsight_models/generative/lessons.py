"""The training data as the networks take it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from firstsight.runtime import Floats
from firstsight_models.compiled import run_on
from firstsight_models.data.seen import Inputs, Seen
from firstsight_models.generative.grouped import Grouped
from firstsight_models.graph import Graph
from firstsight_models.methods.semantics import Semantics


def tensor(array: Floats) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


class Lessons(nn.Module):
    """Features along their leading principal axes, and descriptions as `Semantics` gives them.

    Both are scaled so that a coordinate's mean square is 1. It is a module so that one call moves it to a device.
    """

    def __init__(self, data: Seen, components: int, whitening: float) -> None:
        """`whitening` runs from 0, where the axes keep their relative spreads, to 1, where all are alike."""
        super().__init__()
        # Ancestors come in through a graph, and describe a class themselves only if nothing else does.
        self.data, self._semantics = data, Semantics(data, [k for k in data.kinds if k != "parent"] or data.kinds)
        variances, axes = (each[..., : min(components, len(data.rows) - 1)] for each in data.spectrum)
        variances = variances / len(data.rows) + 1e-6 * variances[0] / len(data.rows) + 1e-12
        scales = variances ** (-whitening / 2)
        self._axes = (axes * scales / np.mean(variances * scales**2) ** 0.5).astype(np.float32)
        self.width, self.description_width = self._axes.shape[1], self._semantics.vectors.shape[1]

        self.photos = Grouped(self.projected(data)[np.argsort(data.labels, kind="stable")], data.counts)
        self.descriptions = nn.Buffer(self.described(data.descriptions))

    def projected(self, data: Seen) -> Tensor:
        return torch.cat([tensor(self.project(chunk)) for chunk, _ in data.chunks()])

    def project(self, features: Floats) -> Floats:
        return np.asarray((features - self.data.centre) @ self._axes)

    def projection(self, graph: Graph, features: str) -> str:
        """The nodes that do as `project` does."""
        return graph("MatMul", graph("Sub", features, self.data.centre), self._axes)

    def description(self, graph: Graph) -> str:
        return graph("Mul", self._semantics.vector(graph), self.description_width**0.5)

    def described(self, classes: Sequence[Inputs]) -> Tensor:
        """(classes, description width)"""
        return tensor(run_on(classes, self.description))
