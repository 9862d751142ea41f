"""The third term of a score: what example photos add."""

from collections.abc import Sequence
from itertools import compress
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from firstsight.entries import Entry
from firstsight.gaussian import Regression, discriminant, kernel, refine, shrunk_precision
from firstsight.runtime import Floats
from firstsight.scoring.phrase_term import trust
from firstsight.scoring.shelves import part_of

# For a bundle without training. docs/architecture.md says how the constants were chosen.
SHARPNESS = 3.0
NAME_SLOPE = 0.3  # How far a class's mean photo moves with its name's vector.
SHARED_VARIANCE = 10.0  # Large, so that the centre is estimated along with the rest.
CLASS_VARIANCE = 0.1  # What no name explains of a class's mean...
CODE_VARIANCE = 0.5  # ...and what is added when the name is meaningless.
PHOTO_VARIANCE = 0.3
PRIOR_PHOTOS = 700  # The covariance starts round, as if from this many photos...
PRIOR_SCATTER = 0.15  # ...this far, squared, from their classes' means.
DOUBT_BIAS = 250.0  # Makes up for the distance that an uncertain mean adds.
# The regression is cubic in its classes, and more than these teach it little.
ANCHORS = 1000
EXAMPLES_IN_A_GROUP = 1500


class ExampleTerm(Protocol):
    def rows(self, entries: Sequence[Entry]) -> tuple[Floats, Floats]:
        """A row over the features and a bias for each entry."""

    def holds_for(self, pictured: Sequence[Entry]) -> bool:
        """Whether it would be the same if these were all the classes with examples."""


class Refinement:
    """For a trained bundle: how much likelier a photo is once examples have moved its class's prototype."""

    def __init__(self, precision: Floats, weight: float) -> None:
        self._precision, self._weight = precision, weight
        self._known: WeakKeyDictionary[Entry, tuple[Floats, float]] = WeakKeyDictionary()

    def holds_for(self, pictured: Sequence[Entry]) -> bool:
        return True

    def rows(self, entries: Sequence[Entry]) -> tuple[Floats, Floats]:
        rows, biases = np.zeros((len(entries), len(self._precision)), np.float32), np.zeros(len(entries))
        for index, entry in enumerate(entries):
            if entry.examples:
                rows[index], biases[index] = self._known.get(entry) or self._known.setdefault(entry, self._row(entry))
        return rows, biases

    def _row(self, entry: Entry) -> tuple[Floats, float]:
        vectors, photos = entry.vectors, len(entry.examples)
        share = photos / (photos + vectors.worth)
        move = share * (entry.example_mean - vectors.prototype)
        row = self._weight * (self._precision @ move)
        return row, -float(row @ (vectors.prototype + move / 2)) - share * vectors.allowance


class CollectionGaussian:
    """For a bundle without training: the Gaussian model, fitted to a collection's examples.

    Every class gets a mean, from its name and from the examples of classes with like names, so classes with and
    without examples compete on equal terms. The fewer examples a class usually has, the less the term weighs.
    """

    def __init__(self, pictured: Sequence[Entry], weight: float, earlier: ExampleTerm | None) -> None:
        """What `earlier` has summed of the same examples is not summed again."""
        self._pictured = pictured
        anchors = sorted(pictured, key=lambda entry: (-len(entry.examples), entry.description.key))[:ANCHORS]
        self._anchors = {entry: index for index, entry in enumerate(anchors)}
        self._names, self._trust = _names(anchors)
        self._name_centre = np.average(self._names, axis=0, weights=self._trust + 1e-6).astype(np.float32)
        self._meaningful = min(float(self._trust.sum()), 1.0)
        means, photos = _observed(anchors)
        gram = self._similarities(self._names, self._trust)
        np.fill_diagonal(gram, _prior_variance(self._trust))
        targets = means - self._from_name(self._names, self._trust)
        self._regression = regression = Regression.fit(gram, PHOTO_VARIANCE / photos, targets)

        # A lone example says nothing of its class's spread, but the error in predicting it does.
        errors = regression.errors * np.sqrt(PHOTO_VARIANCE / regression.variances, dtype=np.float32)[:, None]
        known = earlier._scatters if isinstance(earlier, CollectionGaussian) else {}
        scatters = {group: known[group] if group in known else _scatter(group) for group in _groups(anchors)}
        self._scatters: dict[tuple[Entry, ...], Floats] = scatters if len(scatters) > 1 else {}
        scatter, count = sum(scatters.values(), errors.T @ errors), float(photos.sum())
        shrinkage = PRIOR_PHOTOS / (PRIOR_PHOTOS + count)
        self._precision = shrunk_precision(scatter / count, shrinkage, PRIOR_SCATTER / means.shape[1])
        self._weight = weight * float(np.mean(photos / (photos + PHOTO_VARIANCE / CLASS_VARIANCE)))

    def holds_for(self, pictured: Sequence[Entry]) -> bool:
        return pictured == self._pictured

    def rows(self, entries: Sequence[Entry]) -> tuple[Floats, Floats]:
        means, variances = self._posterior(entries)
        rows, biases = discriminant(means, self._precision)
        return self._weight * rows, self._weight * (biases + DOUBT_BIAS * variances)

    def _posterior(self, entries: Sequence[Entry]) -> tuple[Floats, Floats]:
        """Each class's mean, and that mean's variance."""
        observed, photos = _observed(entries)
        means, variances = np.empty_like(observed), np.empty(len(entries))
        anchors = np.array([self._anchors.get(entry, -1) for entry in entries])
        # An anchor's prediction has to leave its own examples out, or they would count twice.
        own, others = anchors >= 0, anchors < 0
        means[own] = observed[own] - self._regression.errors[anchors[own]]
        variances[own] = self._regression.variances[anchors[own]] - PHOTO_VARIANCE / photos[own]
        if others.any():
            means[others], variances[others] = self._predicted(list(compress(entries, others)))
        worth = (PHOTO_VARIANCE / variances).astype(np.float32)
        return refine(means, worth, observed, photos), PHOTO_VARIANCE / (worth + photos)

    def _predicted(self, entries: Sequence[Entry]) -> tuple[Floats, Floats]:
        regression, (names, trusts) = self._regression, _names(entries)
        similarities = self._similarities(names, trusts)
        means = self._from_name(names, trusts) + regression.centre + similarities @ regression.coefficients
        return means, _prior_variance(trusts) - np.sum(similarities @ regression.inverse * similarities, axis=1)

    def _similarities(self, names: Floats, trusts: Floats) -> Floats:
        return kernel(names @ self._names.T, SHARPNESS) * np.outer(trusts, self._trust) + SHARED_VARIANCE

    def _from_name(self, names: Floats, trusts: Floats) -> Floats:
        return NAME_SLOPE * self._meaningful * trusts[:, None] * (names - self._name_centre)


def _groups(entries: Sequence[Entry]) -> list[tuple[Entry, ...]]:
    """The classes with several examples, split so that a change to one class seldom changes another's group."""
    count = 1 << (sum(len(entry.examples) for entry in entries) // EXAMPLES_IN_A_GROUP).bit_length()
    groups: list[list[Entry]] = [[] for _ in range(count)]
    for entry in entries:
        if len(entry.examples) > 1:
            groups[part_of(entry.description.key, count)].append(entry)
    return [tuple(group) for group in groups if group]


def _scatter(entries: Sequence[Entry]) -> Floats:
    spread = np.concatenate([np.array(list(entry.examples.values())) - entry.example_mean for entry in entries])
    return np.asarray(spread.T @ spread)


def _prior_variance(trusts: Floats) -> Floats:
    return SHARED_VARIANCE + 1 / SHARPNESS + CLASS_VARIANCE + CODE_VARIANCE * (1 - trusts)


def _names(entries: Sequence[Entry]) -> tuple[Floats, Floats]:
    """Each name's vector, and how far it can be trusted. Only examples can show that a name is meaningless."""
    names = np.array([entry.vectors.phrases[0] for entry in entries])
    means, photos = _observed(entries)
    return names, np.where(photos > 0, trust(np.sum(names * means, axis=1)), np.float32(1))


def _observed(entries: Sequence[Entry]) -> tuple[Floats, Floats]:
    """The mean and the number of each class's examples."""
    nothing = np.zeros(entries[0].vectors.phrases.shape[1], np.float32)
    means = np.array([entry.example_mean if entry.examples else nothing for entry in entries])
    return means, np.array([len(entry.examples) for entry in entries], np.float32)
