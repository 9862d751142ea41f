"""`iap`: indirect attribute prediction (Lampert, Nickisch and Harmeling, 2009).

A softmax over the seen classes gives p(y|x), and an attribute's probability is q_m = sum_y p(y|x) b_ym.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from firstsight.manifest import Kind
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.attribute_bits import AttributeBits
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.logistic import fit_logistic, one_of_all


@dataclass(frozen=True)
class IapSettings:
    softness: PositiveFloat = 1.0
    """The softmax's temperature."""
    ridge: PositiveFloat = 0.1


class Iap(Method):
    Settings: ClassVar = IapSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "softness": (0.25, 0.5, 1.0, 2.0, 4.0, 8.0),
        "ridge": (0.01, 0.1, 1.0),
    }
    search: ClassVar = Search("zsl", folds=2, passes=2)
    kinds: ClassVar[Sequence[Kind]] = ("attributes",)

    def __init__(self, data: Seen) -> None:
        self._bits = AttributeBits(data)
        self._classifier = cache(partial(fit_logistic, data, np.eye(len(data.counts)), one_of_all))

    def fit(self, settings: IapSettings) -> Model:
        weights, biases = (each / settings.softness for each in self._classifier(settings.ridge))

        def log_odds(graph: Graph, features: str) -> str:
            classes = graph("Softmax", graph.linear(features, weights, biases))
            present, absent = (
                graph("Log", graph("Max", graph("MatMul", classes, bits), 1e-30))
                for bits in (self._bits.seen, 1 - self._bits.seen)
            )
            return graph("Sub", present, absent)

        return self._bits.model(log_odds)
