"""A class's description as one vector, which is what the papers' methods learn from."""

from collections.abc import Sequence

import numpy as np

from firstsight.manifest import KINDS, Kind
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.gaussian import View

WORDS: tuple[Kind, ...] = ("name", "text")
WORDS_AND_ATTRIBUTES: tuple[Kind, ...] = (*WORDS, "attributes")
# Directions with less than this share of the largest variance are rounding errors.
NEGLIGIBLE = 1e-6


class Semantics:
    """Each kind centred and of unit length, then all joined into a vector of unit length. An absent kind is zero.

    Nothing can be learned about directions in which no seen class differs, so a vector is given by its coordinates
    in the span of the seen classes' vectors. That changes no product with them, and is often much shorter.
    """

    def __init__(self, data: Seen, kinds: Sequence[Kind]) -> None:
        self.kinds, self._views = kinds, [View(data, kind) for kind in kinds]
        joined = np.hstack([view.vectors for view in self._views], dtype=np.float64)
        variances, axes = np.linalg.eigh(joined @ joined.T / len(kinds))
        variances = np.maximum(variances, 1e-12)
        kept = variances > NEGLIGIBLE * variances[-1]
        self.vectors = axes[:, kept] * variances[kept] ** 0.5
        """(seen classes, width)"""
        self._from_cosines = axes[:, kept] / variances[kept] ** 0.5 / len(kinds)

    def vector(self, graph: Graph) -> str:
        present = graph.input("present", [len(KINDS)])
        cosines = (
            graph("Mul", view.cosines(graph), graph("Gather", present, KINDS.index(view.kind))) for view in self._views
        )
        return graph("MatMul", graph("Sum", *cosines), self._from_cosines)
