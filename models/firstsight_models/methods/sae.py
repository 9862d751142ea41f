"""`sae`: the semantic autoencoder (Kodirov, Xiang and Gong, 2017).

With photos X and the description S of each one's class, in columns, W encodes and W' decodes:

    minimise  |X - W'S|^2 + lambda |WX - S|^2
    SS' W + W lambda XX' = (1 + lambda) SX'
    encoder: score(c) = cos(W x, a_c)        decoder: score(c) = cos(x, W'a_c)

Unlike the paper's, features and descriptions are centred. Nothing is standardised over the test set, as some of
its experiments do, since a photo is scored alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from firstsight.manifest import Kind
from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.semantics import WORDS_AND_ATTRIBUTES, Semantics


@dataclass(frozen=True)
class SaeSettings:
    direction: Literal["encoder", "decoder"] = "decoder"
    encoding_weight: PositiveFloat = 10.0
    """lambda"""


class Sylvester:
    """Solves A W + W lambda B = (1 + lambda) C for any lambda, given the eigenvalues and eigenvectors of A and B."""

    def __init__(self, a: tuple[Floats, Floats], b: tuple[Floats, Floats], c: Floats) -> None:
        (self._p, self._u), (self._q, self._v) = a, b
        self._rotated = self._u.T @ c @ self._v

    def solve(self, weight: float) -> Floats:
        divisors = np.maximum(self._p[:, None] + weight * self._q, 1e-12)
        return np.asarray((self._u @ ((1 + weight) * self._rotated / divisors)).astype(self._v.dtype) @ self._v.T)


class Sae(Method):
    Settings: ClassVar = SaeSettings
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "direction": ("decoder", "encoder"),
        "encoding_weight": tuple(10.0**power for power in range(-2, 7)),
    }
    search: ClassVar = Search("zsl", branch="direction")
    kinds: ClassVar[Sequence[Kind]] = WORDS_AND_ATTRIBUTES

    def __init__(self, data: Seen) -> None:
        self._centre, self._semantics = data.centre, Semantics(data, data.kinds)
        classes = self._semantics.vectors.T
        self._equation = Sylvester(
            np.linalg.eigh(classes * data.counts @ classes.T), data.spectrum, classes @ data.sums
        )

    def fit(self, settings: SaeSettings) -> Model:
        encoder, decoding = self._equation.solve(settings.encoding_weight), settings.direction == "decoder"

        # Cached, so that a graph which also has a metric on top of these nodes holds them once.
        @lru_cache(1)
        def query(graph: Graph, features: str) -> str:
            centred = graph("Sub", features, self._centre)
            return graph.unit(centred if decoding else graph("MatMul", centred, encoder.T))

        @lru_cache(1)
        def describe(graph: Graph) -> tuple[str, str]:
            vector = self._semantics.vector(graph)
            return graph.unit(graph("MatMul", vector, encoder)) if decoding else vector, graph.scalar(0)

        return Model(describe, query)
