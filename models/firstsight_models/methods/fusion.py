"""`fusion-early`, `fusion-late`, `fusion-score`: attributes a and word vectors t together (Chen et al., 2019).

A network predicts each class's features o, and a photo x gets the class whose o is nearest. With f the ReLU:

    early:  o = W2 f(W1 [a; t])
    late:   o = W3 (f(W1 a) + f(W2 t))
    score:  o_a = W3 f(W1 a) and o_t = W4 f(W2 t), whose squared distances from x are added

The paper's distance is Euclidean, which is `shrinkage` 1. With less, it is measured against the covariance of photos
around their classes' means. Given only one of a and t, all three are the network that the paper builds on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from firstsight.gaussian import shrunk_precision
from firstsight.manifest import Kind
from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.semantics import WORDS, WORDS_AND_ATTRIBUTES, Semantics
from firstsight_models.methods.tower import Tower


@dataclass(frozen=True)
class FusionSettings:
    hidden: PositiveInt = 512
    decay: NonNegativeFloat = 0.001
    steps: PositiveInt = 500
    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.5


class Fusion(Method):
    Settings: ClassVar[type[Any]] = FusionSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {"decay": (0.0003, 0.001, 0.003), "shrinkage": (0.2, 0.5, 0.9, 1.0)}
    search: ClassVar = Search("zsl", folds=2)
    kinds: ClassVar[Sequence[Kind]] = WORDS_AND_ATTRIBUTES
    layout: ClassVar[Sequence[Sequence[Sequence[Kind]]]]
    """For each tower, the kinds of description that each of its branches reads."""

    def __init__(self, data: Seen) -> None:
        self.data = data
        present = [[[kind for kind in branch if kind in data.kinds] for branch in tower] for tower in self.layout]
        self.sources = [[Semantics(data, kinds) for kinds in tower if kinds] for tower in present if any(tower)]
        self._trained = cache(self._train)
        self.precision = lru_cache(1)(self._precision)

    def towers(self, settings: FusionSettings) -> list[Tower]:
        return self._trained(settings.hidden, settings.decay, settings.steps)

    def fit(self, settings: FusionSettings) -> Model:
        return self.model(settings)

    def model(self, settings: FusionSettings, weights: Sequence[float] | None = None) -> Model:
        """`weights` are those of a tower's branches."""
        towers, precision, centre = self.towers(settings), self.precision(settings.shrinkage), self.data.centre

        def describe(graph: Graph) -> tuple[str, str]:
            rows, squares = [], []
            for tower in towers:
                place = tower.predict(graph, weights)
                rows.append(graph("MatMul", place, tower.axes @ precision))
                squares.append(graph("MatMul", rows[-1], graph("MatMul", place, tower.axes)))
            return graph("Sum", *rows), graph("Mul", graph("Sum", *squares), -0.5)

        curves = {f"loss {number}" if len(towers) > 1 else "loss": tower.loss for number, tower in enumerate(towers, 1)}
        return Model(describe, lambda graph, features: graph("Sub", features, centre), curves=curves)

    def _train(self, hidden: int, decay: float, steps: int) -> list[Tower]:
        return [Tower(self.data, sources, hidden, decay, steps) for sources in self.sources]

    def _precision(self, shrinkage: float) -> Floats:
        covariance = self.data.covariance
        return shrunk_precision(covariance, shrinkage, max(float(np.trace(covariance)), 1e-6) / len(covariance))


class EarlyFusion(Fusion):
    layout: ClassVar = [[WORDS_AND_ATTRIBUTES]]


class LateFusion(Fusion):
    layout: ClassVar = [[["attributes"], WORDS]]


class ScoreFusion(Fusion):
    layout: ClassVar = [[["attributes"]], [WORDS]]
