"""A class's phrases as the vectors that a generator of pictures is told."""

from collections.abc import Sequence

import numpy as np

from firstsight.runtime import Floats
from firstsight_models.data.seen import Inputs
from firstsight_models.generative.grouped import Grouped
from firstsight_models.generative.lessons import tensor
from firstsight_models.graph import Graph


class Sentences:
    """Each phrase is averaged with the mean of its class's, since one alone often says little.

    That is given along the leading principal axes of the seen classes' means, with a mean square of 1.
    """

    def __init__(self, seen: Sequence[Inputs], components: int) -> None:
        means = np.array([_padded(each["phrases"]).mean(axis=0) for each in seen])
        self._centre = means.mean(axis=0)
        _, spreads, axes = np.linalg.svd(means - self._centre, full_matrices=False)
        self.width = max(1, min(components, int(np.sum(spreads > 0.01 * spreads[0]))))
        axes = axes[: self.width].T
        self._axes = axes / (np.mean(((means - self._centre) @ axes) ** 2) ** 0.5 + 1e-6)

    def grouped(self, classes: Sequence[Inputs]) -> Grouped:
        groups = [_padded(each["phrases"]) for each in classes]
        blends = np.concatenate([(phrases + phrases.mean(axis=0)) / 2 for phrases in groups])
        return Grouped(tensor((blends - self._centre) @ self._axes), list(map(len, groups)))

    def nodes(self, graph: Graph, count: int) -> str:
        """(count, width): one class's sentences in turn."""
        phrases = graph.input("phrases", ["phrases", len(self._centre)])
        length = graph("Max", graph("Shape", phrases, end=1), [1])
        own = graph("Slice", graph("Concat", phrases, np.zeros((1, len(self._centre))), axis=0), [0], length, [0])
        turns = graph("Gather", own, graph("Mod", np.arange(count), length))
        blends = graph("Mul", graph("Add", turns, graph("ReduceMean", own, [0])), 0.5)
        return graph("MatMul", graph("Sub", blends, self._centre), self._axes)


def _padded(phrases: Floats) -> Floats:
    """A class with no words has one phrase of zeros."""
    return phrases if len(phrases) else np.zeros((1, phrases.shape[1]), np.float32)
