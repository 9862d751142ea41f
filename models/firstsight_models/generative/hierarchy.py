"""The graph of the seen classes and their ancestors, and a graph convolution over it that a new class can join."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu

from firstsight_models.generative.layers import SLOPE, layer_nodes
from firstsight_models.generative.lessons import Lessons, tensor
from firstsight_models.graph import Graph

# A narrower ancestor mostly repeats a seen class to itself, which it cannot do for a new one. It gets no links.
FEWEST_DESCENDANTS = 3


class Hierarchy(nn.Module):
    """Its nodes are the classes and then the ancestors. An ancestor is described by the mean of its classes.

    With F those descriptions, and An the links and self-links scaled by their ends' degrees:

        H = leaky_relu(W0 [F; An F])        code = W1 H + An W2 H

    The terms without An are skip connections, which keep siblings apart.
    """

    def __init__(self, lessons: Lessons, hidden: int, outputs: int) -> None:
        super().__init__()
        descends = lessons.data.stacked("parent")
        descends = descends * (descends.sum(axis=0) >= FEWEST_DESCENDANTS)
        self._classes = classes = len(descends)
        # Wider ancestors have more classes. Among equals, the vocabulary lists the wider first.
        widest_first = np.argsort(-descends.sum(axis=0), kind="stable")
        self._depths = 1.0 + np.argsort(widest_first)
        links = np.eye(classes + len(widest_first))
        for label, row in enumerate(descends):
            for upper, lower in pairwise([*(classes + widest_first[row[widest_first] > 0]), label]):
                links[upper, lower] = links[lower, upper] = 1
        self._degrees = links.sum(axis=1)
        self._known = descends.any(axis=0)
        self.links = nn.Buffer(tensor(links))
        self.spread = nn.Buffer(tensor(links / np.outer(self._degrees, self._degrees) ** 0.5))
        of_ancestors = tensor(descends / np.maximum(descends.sum(axis=0), 1)).T @ lessons.descriptions
        self.descriptions = nn.Buffer(torch.cat([lessons.descriptions, of_ancestors]))
        self.first = nn.Linear(2 * lessons.description_width, hidden)
        self.own, self.passed = nn.Linear(hidden, outputs), nn.Linear(hidden, outputs, bias=False)

    def forward(self, descriptions: Tensor) -> Tensor:
        """From a description of each node to its code."""
        hidden = self._hidden(descriptions)
        codes: Tensor = self.own(hidden) + self.spread @ self.passed(hidden)
        return codes

    def link_loss(self, latents: Tensor) -> Tensor:
        """How badly products of latents predict the links, with links and their absences weighing the same in all."""
        share = self.links.mean()
        weights = torch.where(self.links > 0, 0.5 / share, 0.5 / (1 - share))
        return binary_cross_entropy_with_logits(latents @ latents.T, self.links, weights)

    def attached(self, graph: Graph, description: str) -> str:
        """The code of one more class, linked to the nearest of its ancestors that is known. Other nodes are frozen."""
        depths = graph("Mul", graph.input("parent", self._depths.shape), self._depths * self._known)
        is_linked = graph("Sign", graph("ReduceMax", depths, keepdims=0))
        link = graph("Mul", graph("Hardmax", depths), is_linked)
        weights = graph("Mul", link, (2 * self._degrees[self._classes :]) ** -0.5)

        def gathered(own: str, table: Tensor) -> str:
            from_parent = graph("MatMul", weights, table[self._classes :].numpy())
            return graph("Add", graph("Div", own, graph("Add", is_linked, 1.0)), from_parent)

        inputs = graph("Concat", description, gathered(description, self.descriptions), axis=0)
        hidden = graph("LeakyRelu", layer_nodes(graph, self.first, inputs), alpha=SLOPE)
        frozen = self.passed(self._hidden(self.descriptions))
        passed = gathered(graph("MatMul", hidden, self.passed.weight.numpy().T), frozen)
        return graph("Add", layer_nodes(graph, self.own, hidden), passed)

    def _hidden(self, descriptions: Tensor) -> Tensor:
        return leaky_relu(self.first(torch.cat([descriptions, self.spread @ descriptions], dim=1)), SLOPE)
