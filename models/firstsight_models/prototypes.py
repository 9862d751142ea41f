"""Where each class's photos are expected, which every trained bundle needs whatever its method.

Example photos refine a class from its prototype, and a photo far from all prototypes is unknown. The `gaussian`
method supplies them.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from firstsight.gaussian import discriminant, refine, unit
from firstsight.manifest import Kind
from firstsight.runtime import Floats, Session
from firstsight_models.compiled import Compiled, describe_all, describe_graph
from firstsight_models.data.seen import Inputs, Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Means, Model
from firstsight_models.methods.gaussian import FittedGaussian, Gaussian
from firstsight_models.subsets import restricted, subset_index, subsets
from firstsight_models.tuning import Tuned, Tuner
from firstsight_models.validation import Fold

UNFAMILIAR_SHARE = 0.005
MOST_WORTH = 10.0


class Prototypes:
    def __init__(self, data: Seen, folds: Sequence[Fold], nothing: Inputs, tuned: Tuned | None = None) -> None:
        """`tuned` is that of `gaussian` on these folds, if it is the method."""
        if not tuned or tuned.settings.root:  # Example photos come as plain features.
            plain = replace(tuned.settings, root=False) if tuned else Gaussian.Settings()
            tuned = Tuner(Gaussian, folds, nothing, bool(tuned and tuned.phrase_weight)).tune(asdict(plain))
        self._kinds, self._settings = data.kinds, tuned.settings
        self._gaussian = FittedGaussian(Gaussian(data), tuned.settings)
        self.precision = self._gaussian.precision
        self.example_weight = 1 / tuned.temperature

        trials = [_Trial(fold, FittedGaussian(Gaussian(fold.train), tuned.settings), nothing) for fold in folds]
        distances = [_mean_distances(trials, kinds) for kinds in subsets(data.kinds)]
        self.spread = max(distances[-1][0], 1e-9)
        """The mean squared distance of a new photo from its seen class's prototype."""
        self._worths = np.array([_worth(*pair) for pair in distances])
        self.allowances = tuned.unseen_biases / tuned.temperature
        # A class that only examples will describe: its distance is the full description's, over its lesser worth.
        self.allowances[0] = self.allowances[-1] * self._worths[-1] / self._worths[0]
        self._nearest = np.concatenate([trial.nearest for trial in trials])
        self._is_seen = ~np.concatenate([fold.is_unseen for fold in folds])

    def threshold(self, enough: float) -> float:
        """The cosine with a prototype below which a photo is unfamiliar.

        Few seen classes predict prototypes badly, which would lower it to nothing. Where phrases vouch for unseen
        classes, it need go below `enough` only for the seen classes' own photos.
        """
        return max(_lowest(self._nearest), min(enough, _lowest(self._nearest[self._is_seen])))

    def seen_arrays(self, data: Seen, model: Model, tuned: Tuned) -> dict[str, Floats]:
        """What a bundle keeps of the seen classes, for a model that was tuned so.

        A scarce class counts its photos as examples on top of its description. The mean of a photo or two is so far
        from the true one that its class would hardly ever win.
        """
        photos, worth = data.counts.astype(np.float32), np.float32(self._worths[-1]) * data.scarce

        def steadied(means: Means) -> Floats:
            return refine(means.expected, worth, means.observed, photos)

        if seen := model.seen:
            rows, biases = discriminant(steadied(seen), seen.precision)
            left = tuned.unseen_biases[-1] / tuned.temperature * worth / (worth + photos)
        else:
            rows, biases = Compiled(model, data.pool.shape[1]).rows(data.descriptions)
            left = np.zeros(len(rows))
        return {
            "row": rows / tuned.temperature,
            "bias": biases / tuned.temperature + left,
            "prototype": steadied(self._gaussian.means),
            "worth": worth + photos,
            "allowance": self.allowances[-1] * worth / (worth + photos),
        }

    def expected(self, data: Seen, unseen: Sequence[Inputs]) -> tuple[Floats, ...]:
        """As learned from `data`: the precision, then the prototypes, worths and allowances of it and `unseen`."""
        gaussian = FittedGaussian(Gaussian(data), self._settings)
        parts = {"prototype": data.means, "worth": data.counts, "allowance": np.zeros(len(data.counts))}
        if unseen:
            described = describe_all(Session(describe_graph(lambda graph: self.describe(graph, gaussian))), unseen)
            parts = {name: np.concatenate([parts[name], described[name]]) for name in parts}
        return tuple(array.astype(np.float32) for array in (gaussian.precision, *parts.values()))

    def describe(self, graph: Graph, gaussian: FittedGaussian | None = None) -> dict[str, str]:
        subset = subset_index(graph, self._kinds)
        return {
            "prototype": (gaussian or self._gaussian).prototype(graph),
            "worth": graph("Gather", self._worths, subset),
            "allowance": graph("Gather", self.allowances, subset),
        }


class _Trial:
    """How near one fold's photos are to its prototypes. It keeps no model, since five of those are large."""

    def __init__(self, fold: Fold, gaussian: FittedGaussian, nothing: Inputs) -> None:
        session = Session(describe_graph(lambda graph: {"prototype": gaussian.prototype(graph)}))
        whitening = np.linalg.cholesky(gaussian.precision)
        whitened = fold.features @ whitening
        self.distances = {}
        """By subset of kinds, photos' squared distances to their class's prototype: seen, then held-out classes."""
        for kinds in subsets(fold.train.kinds):
            held_out = [restricted(inputs, kinds, nothing) for inputs in fold.held_out]
            prototypes = np.concatenate([fold.train.means, describe_all(session, held_out)["prototype"]])
            distances = np.sum((whitened - (prototypes @ whitening)[fold.labels]) ** 2, axis=1)
            self.distances[tuple(kinds)] = distances[~fold.is_unseen], distances[fold.is_unseen]
        self.nearest = np.max(fold.features @ unit(prototypes).T, axis=1)
        """Each photo's cosine with the nearest prototype, when classes have every kind of description."""


def _lowest(cosines: Floats) -> float:
    """With few photos the quantile is only their minimum, so it gets a margin that shrinks as they grow."""
    return float(np.quantile(cosines, UNFAMILIAR_SHARE) - min(10 / len(cosines) ** 0.5, 1) * cosines.std())


def _mean_distances(trials: Sequence[_Trial], kinds: Sequence[Kind]) -> list[float]:
    pairs = [trial.distances[tuple(kinds)] for trial in trials]
    return [np.concatenate(side).mean() for side in zip(*pairs, strict=True)]


def _worth(seen: float, unseen: float) -> float:
    """A mean of n photos adds 1/n to the squared distance. This is the n that adds as much as a predicted mean does."""
    return float(np.clip(seen / max(unseen - seen, 1e-9), 0.1, MOST_WORTH))
