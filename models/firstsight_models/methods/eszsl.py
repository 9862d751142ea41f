"""`eszsl`: the embarrassingly simple approach (Romera-Paredes and Torr, 2015).

With photos X, their labels Y and the seen classes' descriptions A, each in columns:

    minimise  |X'VA - Y|^2 + g |VA|^2 + l |X'V|^2 + g l |V|^2
    V = (XX' + g I)^-1 X Y A' (AA' + l I)^-1
    score(c) = x'V a_c

Unlike the paper's, features and descriptions are centred.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from firstsight.manifest import Kind
from firstsight_models.data.seen import Seen
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.semantics import WORDS_AND_ATTRIBUTES, Semantics

RIDGES = (0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0)


@dataclass(frozen=True)
class EszslSettings:
    feature_ridge: PositiveFloat = 1.0
    """g"""
    description_ridge: PositiveFloat = 1.0
    """l"""


class Eszsl(Method):
    Settings: ClassVar = EszslSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {"feature_ridge": RIDGES, "description_ridge": RIDGES}
    search: ClassVar = Search("zsl", passes=3)
    kinds: ClassVar[Sequence[Kind]] = WORDS_AND_ATTRIBUTES

    def __init__(self, data: Seen) -> None:
        self._centre, self._semantics = data.centre, Semantics(data, data.kinds)
        self._spreads, self._axes = data.spectrum
        self._products = (data.sums @ self._axes).T @ self._semantics.vectors
        """X Y A', along the features' axes."""

    def fit(self, settings: EszslSettings) -> Model:
        # The descriptions' coordinates are orthogonal, so AA' is diagonal, as XX' is along its axes.
        variances = np.sum(self._semantics.vectors**2, axis=0)
        divisors = np.outer(self._spreads + settings.feature_ridge, variances + settings.description_ridge)
        projection = self._axes @ (self._products / divisors).astype(np.float32)
        return Model(
            describe=lambda graph: (self._semantics.vector(graph), graph.scalar(0)),
            query=lambda graph, features: graph.linear(features, projection, -self._centre @ projection),
        )
