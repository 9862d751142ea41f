"""Where each class's photos are expected, which every trained bundle needs whatever its method.

Example photos refine a class from its prototype, and a photo far from all prototypes is unknown. The `gaussian`
method supplies them.
"""

from collections.abc import Sequence

import numpy as np

from firstsight.gaussian import unit
from firstsight.manifest import Kind
from firstsight.runtime import Floats, Session
from firstsight_models.compiled import describe_all, describe_graph
from firstsight_models.data.seen import Inputs, Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.gaussian import FittedGaussian, Gaussian
from firstsight_models.subsets import restricted, subset_index, subsets
from firstsight_models.tuning import Tuned
from firstsight_models.validation import Fold

UNFAMILIAR_SHARE = 0.005
MOST_WORTH = 10.0


class Prototypes:
    def __init__(self, data: Seen, folds: Sequence[Fold], tuned: Tuned, nothing: Inputs) -> None:
        """`tuned` is the outcome of tuning `gaussian` on these folds."""
        self._kinds = data.kinds
        self._gaussian = FittedGaussian(Gaussian(data), tuned.settings)
        self.precision = self._gaussian.precision
        self.example_weight = 1 / tuned.temperature

        trials = [_Trial(fold, FittedGaussian(Gaussian(fold.train), tuned.settings), nothing) for fold in folds]
        self._worths = np.array([_worth(trials, kinds) for kinds in subsets(data.kinds)])
        self.allowances = tuned.unseen_biases / tuned.temperature
        # A class that only examples will describe: its distance is the full description's, over its lesser worth.
        self.allowances[0] = self.allowances[-1] * self._worths[-1] / self._worths[0]
        self._nearest = np.concatenate([trial.nearest() for trial in trials])
        self._is_seen = ~np.concatenate([fold.is_unseen for fold in folds])

    def threshold(self, enough: float) -> float:
        """The cosine with a prototype below which a photo is unfamiliar.

        Few seen classes predict prototypes badly, which would lower it to nothing. Where phrases vouch for unseen
        classes, it need go below `enough` only for the seen classes' own photos.
        """
        return max(_lowest(self._nearest), min(enough, _lowest(self._nearest[self._is_seen])))

    def describe(self, graph: Graph) -> dict[str, str]:
        subset = subset_index(graph, self._kinds)
        return {
            "prototype": self._gaussian.prototype(graph),
            "worth": graph("Gather", self._worths, subset),
            "allowance": graph("Gather", self.allowances, subset),
        }


class _Trial:
    """The prototypes that one fold predicts for its held-out classes."""

    def __init__(self, fold: Fold, gaussian: FittedGaussian, nothing: Inputs) -> None:
        self._fold, self._nothing = fold, nothing
        self._session = Session(describe_graph(lambda graph: {"prototype": gaussian.prototype(graph)}))
        self._whitening = np.linalg.cholesky(gaussian.precision)
        self._whitened = fold.features @ self._whitening

    def nearest(self) -> Floats:
        """Each photo's cosine with the nearest prototype."""
        prototypes = np.concatenate([self._fold.train.means, self._predict(self._fold.train.kinds)])
        return np.asarray(np.max(self._fold.features @ unit(prototypes).T, axis=1))

    def distances(self, kinds: Sequence[Kind]) -> tuple[Floats, Floats]:
        """Squared distances of photos to their own class's prototype: for seen classes, then for held-out ones."""
        prototypes = np.concatenate([self._fold.train.means, self._predict(kinds)]) @ self._whitening
        distances = np.sum((self._whitened - prototypes[self._fold.labels]) ** 2, axis=1)
        return distances[~self._fold.is_unseen], distances[self._fold.is_unseen]

    def _predict(self, kinds: Sequence[Kind]) -> Floats:
        held_out = [restricted(inputs, kinds, self._nothing) for inputs in self._fold.held_out]
        return describe_all(self._session, held_out)["prototype"]


def _lowest(cosines: Floats) -> float:
    """With few photos the quantile is only their minimum, so it gets a margin that shrinks as they grow."""
    return float(np.quantile(cosines, UNFAMILIAR_SHARE) - min(10 / len(cosines) ** 0.5, 1) * cosines.std())


def _worth(trials: Sequence[_Trial], kinds: Sequence[Kind]) -> float:
    """A mean of n photos adds 1/n to the squared distance. This is the n that adds as much as a predicted mean does."""
    seen, unseen = (
        np.concatenate(side).mean() for side in zip(*(trial.distances(kinds) for trial in trials), strict=True)
    )
    return float(np.clip(seen / max(unseen - seen, 1e-9), 0.1, MOST_WORTH))
