"""`gaussian`: linear discriminant analysis whose unseen means are predicted from their descriptions.

A seen class's mean is that of its photos. An unseen one's comes from kernel ridge regression over the seen
classes, with a kernel for each kind of description. All share one covariance: that of photos around their means,
plus the regression's own leave-one-out errors, so that directions which descriptions predict badly count for less.

There is a regression for every combination of kinds, so a class that lacks a kind is predicted as well as its
other kinds allow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from firstsight.gaussian import Regression, discriminant, kernel, shrunk_precision, unit
from firstsight.manifest import KINDS, Kind
from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Method, Model
from firstsight_models.subsets import subset_index, subsets


@dataclass(frozen=True)
class GaussianSettings:
    ridge: float = 0.1
    sharpness: float = 0.5
    shrinkage: float = 0.7
    error_weight: float = 1.0
    support: float = 0.3
    """The weight of the text and parent kernels, beside 1 for names and attributes."""


class Gaussian(Method):
    Settings: ClassVar = GaussianSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "ridge": (0.03, 0.1, 0.3),
        "sharpness": (0.2, 0.5, 1.0),
        "shrinkage": (0.4, 0.7, 0.9),
        "error_weight": (0.3, 1.0, 2.0),
        "support": (0.3, 1.0),
    }
    kinds: ClassVar[Sequence[Kind]] = KINDS
    with_phrases: ClassVar = True

    def __init__(self, data: Seen) -> None:
        self.data = data
        self.views = {kind: View(data, kind) for kind in data.kinds}

    def fit(self, settings: GaussianSettings) -> Model:
        return FittedGaussian(self, settings).model()


class View:
    """One kind of description as a centred vector of unit length, or zero for a class that lacks it."""

    def __init__(self, data: Seen, kind: Kind) -> None:
        self.kind = kind
        values, has = data.stacked(kind), data.has(kind)
        self.centre = values[has].mean(axis=0) if has.any() else values[0]
        spans = np.ptp(values, axis=0)
        # Attributes come in any units, so each is measured by its range.
        self.scale = (
            np.divide(1, spans, np.zeros_like(spans), where=spans > 0) if kind == "attributes" else np.ones_like(spans)
        )
        self.vectors = unit((values - self.centre) * self.scale) * has[:, None]

    def cosines(self, graph: Graph) -> str:
        """One class against each seen class."""
        centred = graph("Mul", graph("Sub", graph.input(self.kind, self.centre.shape), self.centre), self.scale)
        centred = graph("Clip", centred, -1.5, 1.5)
        squared_length = graph("ReduceSumSquare", centred)
        if self.kind == "attributes":
            # The length that the full description is expected to have, so a few traits are not blown up to it.
            variances = graph.input("attribute_variances", self.centre.shape)
            squared_length = graph("Add", squared_length, graph("MatMul", variances, self.scale**2))
        vector = graph("Div", centred, graph("Sqrt", graph("Max", squared_length, 1e-12)))
        return graph("MatMul", self.vectors, vector)


class FittedGaussian:
    def __init__(self, method: Gaussian, settings: GaussianSettings) -> None:
        self._views, self._settings, self._data = method.views, settings, method.data
        regressions = [self._regression(kinds) for kinds in subsets(self._data.kinds)]
        self._inverses = np.stack([regression.inverse for regression in regressions]).astype(np.float32)
        self.errors = errors = regressions[-1].errors
        covariance = self._data.covariance + settings.error_weight * errors.T @ errors / len(errors)
        variance = max(float(np.trace(covariance)), 1e-6) / len(covariance)
        self.precision = shrunk_precision(covariance, settings.shrinkage, variance)
        self._mixture = cache(self._add_mixture)

    def model(self) -> Model:
        seen = discriminant(self._data.means, self.precision)

        def describe(graph: Graph) -> tuple[str, str]:
            row = self._blend(graph, seen[0])
            return row, graph("Mul", graph("MatMul", row, self.prototype(graph)), -0.5)

        return Model(describe, seen=seen)

    def prototype(self, graph: Graph) -> str:
        """The predicted mean of one class's photos."""
        return self._blend(graph, self._data.means)

    def _blend(self, graph: Graph, seen: Floats) -> str:
        centre = seen.mean(axis=0)
        return graph("Add", graph("MatMul", self._mixture(graph), seen - centre), centre)

    def _add_mixture(self, graph: Graph) -> str:
        """How much of each seen class goes into one class's mean."""
        sharpness, present = self._settings.sharpness, graph.input("present", [len(KINDS)])
        similarities = []
        for kind, view in self._views.items():
            likeness = graph("Exp", graph("Mul", graph("Sub", view.cosines(graph), 1.0), sharpness))
            weight = graph("Mul", graph("Gather", present, KINDS.index(kind)), self._weight(kind) / sharpness)
            similarities.append(graph("Mul", likeness, weight))
        inverse = graph("Gather", self._inverses, subset_index(graph, self._data.kinds))
        return graph("MatMul", graph("Sum", *similarities), inverse)

    def _regression(self, kinds: Sequence[Kind]) -> Regression:
        gram = np.zeros((len(self._data.means),) * 2)
        for kind in kinds:
            cosines = self._views[kind].vectors @ self._views[kind].vectors.T
            np.fill_diagonal(cosines, 1)
            gram += self._weight(kind) * kernel(cosines, self._settings.sharpness)
        return Regression.fit(gram, self._settings.ridge * (sum(map(self._weight, kinds)) or 1), self._data.means)

    def _weight(self, kind: Kind) -> float:
        return self._settings.support if kind in ("text", "parent") else 1.0
