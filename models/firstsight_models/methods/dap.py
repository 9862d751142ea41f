"""`dap`: direct attribute prediction (Lampert, Nickisch and Harmeling, 2009).

A classifier for each attribute gives the probability that a photo shows it, having learned from photos that
inherit their class's bits. The paper's are calibrated SVMs; these are logistic regressions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveFloat

from firstsight.manifest import Kind
from firstsight_models.data.seen import Seen
from firstsight_models.methods.attribute_bits import AttributeBits
from firstsight_models.methods.base import Method, Model, Search
from firstsight_models.methods.logistic import each_alone, fit_logistic


@dataclass(frozen=True)
class DapSettings:
    ridge: PositiveFloat = 0.1


class Dap(Method):
    Settings: ClassVar = DapSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {"ridge": (0.01, 0.1, 1.0, 10.0)}
    search: ClassVar = Search("zsl", folds=2)
    kinds: ClassVar[Sequence[Kind]] = ("attributes",)

    def __init__(self, data: Seen) -> None:
        self._data, self._bits = data, AttributeBits(data)

    def fit(self, settings: DapSettings) -> Model:
        weights, biases = fit_logistic(self._data, self._bits.seen, each_alone, settings.ridge)
        return self._bits.model(lambda graph, features: graph.linear(features, weights, biases))
