"""`fusion-pso`: late fusion whose two weights are found by a particle swarm (Chen et al., 2019).

    o = W3 (w1 f(W1 a) + w2 f(W2 t))

The network is trained and frozen, and the swarm then searches (w1, w2) for the best accuracy. The paper does not
say on which photos. Here they are those of held-out classes, each scored by a network that never trained on them;
the weights are then given to a network that trained on every class. All are trained at (1, 1), not at random weights,
so that the result carries over.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from firstsight.runtime import Floats
from firstsight_models.compiled import run_on
from firstsight_models.curves import Curve
from firstsight_models.data.seen import Seen
from firstsight_models.methods.base import Model
from firstsight_models.methods.fusion import FusionSettings, LateFusion
from firstsight_models.methods.swarm import maximise
from firstsight_models.metrics import class_weights
from firstsight_models.validation import Fold, make_folds

SWARM_FOLDS = 3
HIGHEST_WEIGHT = 4.0
# Accuracy is flat in places. The mean margin breaks ties, and is worth at most this many points.
MARGIN_POINTS = 0.01


@dataclass(frozen=True)
class SwarmSettings(FusionSettings):
    particles: PositiveInt = 20
    moves: PositiveInt = 20


class SwarmFusion(LateFusion):
    Settings: ClassVar = SwarmSettings

    def __init__(self, data: Seen) -> None:
        super().__init__(data)
        self._trials = [(fold, LateFusion(fold.train)) for fold in make_folds(data)[:SWARM_FOLDS]]

    def fit(self, settings: FusionSettings) -> Model:
        assert isinstance(settings, SwarmSettings)
        (sources,) = self.sources
        equal, fitness = np.ones(len(sources)), self.fitness(settings)
        weights, history = maximise(fitness, equal, HIGHEST_WEIGHT, settings.particles, settings.moves, self.data.seed)
        model = self.model(settings, weights.tolist())
        curves = {
            "swarm": Curve.numbered("move of the swarm", "ZSL on held-out classes", history),
            "weights": Curve("source", "weight", [" and ".join(each.kinds) for each in sources], weights.tolist()),
        }
        return replace(model, curves={**model.curves, **curves})

    def fitness(self, settings: FusionSettings) -> Callable[[Floats], float]:
        accuracies = [_accuracy(fold, fusion, settings) for fold, fusion in self._trials]
        return lambda weights: float(np.mean([accuracy(weights) for accuracy in accuracies]))


def _accuracy(fold: Fold, fusion: LateFusion, settings: FusionSettings) -> Callable[[Floats], float]:
    """ZSL on the fold for any weights. A prediction is affine in them, so the network runs once for each term."""
    (tower,) = fusion.towers(settings)
    corners = np.eye(len(tower.branches) + 1)[:, 1:].tolist()
    places = np.stack([run_on(fold.held_out, partial(tower.predict, weights=corner)) for corner in corners])
    weighted_axes = tower.axes @ fusion.precision(settings.shrinkage)
    metric = weighted_axes @ tower.axes.T
    photos = (fold.features[fold.is_unseen] - fold.train.centre) @ weighted_axes.T
    labels = fold.labels[fold.is_unseen] - len(fold.train.descriptions)
    shares, is_own = class_weights(labels), np.arange(len(fold.held_out))[:, None] == labels

    def accuracy(weights: Floats) -> float:
        place = np.tensordot(np.array([1 - weights.sum(), *weights], np.float32), places, 1)
        scores = place @ photos.T - 0.5 * np.sum(place @ metric * place, axis=1, keepdims=True)
        margins = scores[labels, np.arange(len(labels))] - np.where(is_own, -np.inf, scores).max(axis=0)
        return float(shares @ (100 * (margins > 0) + MARGIN_POINTS * np.tanh(margins)))

    return accuracy
