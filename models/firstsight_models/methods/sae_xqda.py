"""`sae-xqda`: a learned metric in place of SAE's cosine (Chen and Chen, 2018; XQDA is by Liao et al., 2015).

Sigma_I is the second moment of the differences between embedded photos and their own classes, and Sigma_E that of
the differences from other classes. Q holds the solutions of Sigma_E w = e Sigma_I w that have e > 1.

    M = (Q'Sigma_I Q)^-1 - (Q'Sigma_E Q)^-1 = diag(1 - 1/e)
    score(c) = -(p - a_c)' Q M Q' (p - a_c) / 2

The paper has one metric for both directions, whose spaces differ; here each has its own. The decoder's is learned
along the features' leading axes alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.linalg import eigh

from firstsight.runtime import Floats
from firstsight_models.compiled import Compiled
from firstsight_models.data.seen import Indices, Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.sae import Sae, SaeSettings

# Validation solves dozens of eigenproblems, whose time grows with the cube of this.
LEADING_AXES = 768


@dataclass(frozen=True)
class XqdaSettings(SaeSettings):
    encoding_weight: PositiveFloat = 100.0
    ridge: PositiveFloat = 0.003
    """Added to Sigma_I."""
    most_directions: PositiveInt = 256


def difference_moments(photos: Iterable[tuple[Floats, Indices]], classes: Floats) -> tuple[Floats, Floats]:
    """Sigma_I and Sigma_E, with no list of pairs. `photos` gives points and their rows in `classes`."""
    count, width = 0, classes.shape[1]
    matching, squares, total = np.zeros((width, width)), np.zeros((width, width)), np.zeros(width)
    for points, labels in photos:
        differences = points - classes[labels]
        matching += differences.T @ differences
        squares += points.T @ points
        total += points.sum(axis=0)
        count += len(points)
    crossed = np.outer(total, classes.sum(axis=0))
    every_pair = len(classes) * squares + count * classes.T @ classes - crossed - crossed.T
    return matching / count, (every_pair - matching) / (count * (len(classes) - 1))


def metric_root(matching: Floats, differing: Floats, ridge: float) -> Floats:
    """Q M^1/2, with the most telling direction first. At least one is kept."""
    ratios, directions = eigh(differing, matching + ridge * np.eye(len(matching)))
    kept = max(int(np.sum(ratios > 1)), 1)
    return np.asarray((directions * np.sqrt(1 - 1 / np.maximum(ratios, 1.001)))[:, ::-1][:, :kept])


class SaeXqda(Method):
    Settings: ClassVar = XqdaSettings
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "direction": Sae.grid["direction"],
        "ridge": (1e-4, 1e-3, 3e-3, 1e-2, 3e-2),
        "encoding_weight": (0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0),
        "most_directions": (8, 16, 32, 64, 256),
    }
    search: ClassVar = Search("zsl", folds=3, passes=2, branch="direction")
    kinds: ClassVar = Sae.kinds

    def __init__(self, data: Seen) -> None:
        self._data, self._sae = data, Sae(data)
        self._embedded = lru_cache(1)(self._embed)

    def fit(self, settings: XqdaSettings) -> Model:
        sae, axes, moments = self._embedded(SaeSettings(settings.direction, settings.encoding_weight))
        root = axes @ metric_root(*moments, settings.ridge)[:, : settings.most_directions]

        def query(graph: Graph, features: str) -> str:
            assert sae.query
            return graph("MatMul", sae.query(graph, features), root)

        def describe(graph: Graph) -> tuple[str, str]:
            row = graph("MatMul", sae.describe(graph)[0], root)
            return row, graph("Mul", graph("MatMul", row, row), -0.5)

        return Model(describe, query, embedding=sae)

    def _embed(self, settings: SaeSettings) -> tuple[Model, Floats, tuple[Floats, Floats]]:
        """The autoencoder, the axes of its space along which the metric is learned, and the moments along them."""
        sae = self._sae.fit(settings)
        compiled = Compiled(sae, len(self._data.centre))
        classes = compiled.rows(self._data.descriptions)[0]
        decoding = settings.direction == "decoder"
        axes = self._data.spectrum[1][:, :LEADING_AXES] if decoding else np.eye(classes.shape[1], dtype=np.float32)
        photos = ((compiled.queries(features) @ axes, labels) for features, labels in self._data.chunks())
        return sae, axes, difference_moments(photos, classes @ axes)
