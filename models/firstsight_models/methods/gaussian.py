"""`gaussian`: linear discriminant analysis whose unseen means are predicted from their descriptions.

A seen class's mean is that of its photos. An unseen one's comes from kernel ridge regression over the seen
classes, with a kernel for each kind of description. All share one covariance: that of photos around their means,
plus the regression's own leave-one-out errors, so that directions which descriptions predict badly count for less.

There is a regression for every combination of kinds, so a class that lacks a kind is predicted as well as its
other kinds allow. Regression draws its predictions towards the average class, so they may be stretched out again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from firstsight.gaussian import Regression, kernel, shrunk_precision, unit
from firstsight.manifest import KINDS, Kind
from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Means, Method, Model
from firstsight_models.subsets import subset_index, subsets


@dataclass(frozen=True)
class GaussianSettings:
    ridge: float = 0.1
    sharpness: float = 0.5
    shrinkage: float = 0.7
    error_weight: float = 1.0
    support: float = 0.3
    """The weight of the text and parent kernels, beside 1 for names and attributes."""
    word_weight: PositiveFloat = 1.0
    """Multiplies the weights of name and text, for a class that has attributes too."""
    name_slope: float = 0.0
    """How far a mean moves with its name's own vector, where that is as wide as the features."""
    stretch: float = 1.0
    root: bool = False
    """Whether it works on the features' square roots, which suits a network that ends in a ReLU."""


class Gaussian(Method):
    Settings: ClassVar = GaussianSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "root": (False, True),
        "word_weight": (0.03, 0.3, 1.0),
        "stretch": (1.0, 1.15, 1.3),
        "name_slope": (0.0, 0.12),
        "ridge": (0.03, 0.1, 0.3),
        "sharpness": (0.2, 0.5, 1.0),
        "shrinkage": (0.4, 0.7, 0.9),
        "error_weight": (0.3, 1.0, 2.0),
        "support": (0.1, 0.3, 1.0),
    }
    kinds: ClassVar[Sequence[Kind]] = KINDS
    with_phrases: ClassVar = True

    @classmethod
    def settled(cls, data: Seen) -> dict[str, bool]:
        """Roots help features that come from a ReLU. For any others, only noise would choose them."""
        return {"root": False} if data.unlabelled or data.pool.min() < 0 else {}

    def __init__(self, data: Seen) -> None:
        self.data = data
        self.views = {kind: View(data, kind) for kind in data.kinds}

    def fit(self, settings: GaussianSettings) -> Model:
        return FittedGaussian(self, settings).model()

    @cached_property
    def rooted(self) -> Seen:
        return replace(self.data, transform=lambda features: unit(np.sign(features) * np.sqrt(np.abs(features))))


def _rooted(graph: Graph, features: str) -> str:
    return graph.unit(graph("Mul", graph("Sign", features), graph("Sqrt", graph("Abs", features))))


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
        data = method.rooted if settings.root else method.data
        self._views, self._settings, self._kinds, self._means = method.views, settings, data.kinds, data.means
        names = self._views.get("name")
        self._slope = settings.name_slope if names and len(names.centre) == self._means.shape[1] else 0.0
        self._names = (data.stacked("name") - names.centre) * data.has("name")[:, None] if names else np.zeros(1)
        regressions = [self._regression(kinds) for kinds in subsets(data.kinds)]
        self._inverses = np.stack([regression.inverse for regression in regressions]).astype(np.float32)
        errors = regressions[-1].errors
        covariance = data.covariance + settings.error_weight * errors.T @ errors / len(errors)
        variance = max(float(np.trace(covariance)), 1e-6) / len(covariance)
        self.precision = shrunk_precision(covariance, settings.shrinkage, variance)
        self.means = Means(data.means, data.means - errors, self.precision)
        self._mixture = cache(self._add_mixture)

    def model(self) -> Model:
        def describe(graph: Graph) -> tuple[str, str]:
            row = self._predicted(graph, lambda vectors: vectors @ self.precision)
            return row, graph("Mul", graph("MatMul", row, self.prototype(graph)), -0.5)

        return Model(describe, _rooted if self._settings.root else None, self.means)

    def prototype(self, graph: Graph) -> str:
        """The predicted mean of one class's photos."""
        return self._predicted(graph, lambda vectors: vectors)

    def _predicted(self, graph: Graph, mapped: Callable[[Floats], Floats]) -> str:
        """That mean through a linear map, which is folded into the seen classes' means to keep the graph small."""
        centre, stretch = self._means.mean(axis=0), self._settings.stretch
        mean = graph.linear(self._mixture(graph), mapped(stretch * (self._means - centre)), mapped(centre))
        if not self._slope:
            return mean
        name = graph("Sub", graph.input("name", centre.shape), self._views["name"].centre)
        surplus = graph("Sub", name, graph("MatMul", self._mixture(graph), self._names))
        has_name = graph("Gather", graph.input("present", [len(KINDS)]), KINDS.index("name"))
        slope = mapped(stretch * self._slope * np.eye(len(centre), dtype=np.float32))
        return graph("Add", mean, graph("MatMul", graph("Mul", surplus, has_name), slope))

    def _add_mixture(self, graph: Graph) -> str:
        """How much of each seen class goes into one class's mean."""
        sharpness, subset, similarities = self._settings.sharpness, subset_index(graph, self._kinds), []
        for kind, view in self._views.items():
            likeness = graph("Exp", graph("Mul", graph("Sub", view.cosines(graph), 1.0), sharpness))
            weights = np.array([self._weight(kind, kinds) for kinds in subsets(self._kinds)])
            similarities.append(graph("Mul", likeness, graph("Gather", weights / sharpness, subset)))
        return graph("MatMul", graph("Sum", *similarities), graph("Gather", self._inverses, subset))

    def _regression(self, kinds: Sequence[Kind]) -> Regression:
        gram, weights = np.zeros((len(self._means),) * 2), [self._weight(kind, kinds) for kind in kinds]
        for kind, weight in zip(kinds, weights, strict=True):
            cosines = self._views[kind].vectors @ self._views[kind].vectors.T
            np.fill_diagonal(cosines, 1)
            gram += weight * kernel(cosines, self._settings.sharpness)
        targets = self._means - self._slope * self._names if self._slope and "name" in kinds else self._means
        return Regression.fit(gram, self._settings.ridge * (sum(weights) or 1), targets)

    def _weight(self, kind: Kind, among: Sequence[Kind]) -> float:
        support = self._settings.support if kind in ("text", "parent") else 1.0
        words = self._settings.word_weight if kind in ("name", "text") and "attributes" in among else 1.0
        return support * words * (kind in among)
