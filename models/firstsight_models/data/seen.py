"""What a method learns from: the seen classes' descriptions and their photos' features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firstsight.manifest import KINDS, Kind
from firstsight.runtime import Floats
from firstsight_models.graph import Graph

Indices = NDArray[np.int_]
Inputs = dict[str, Floats]
"""One class's description, as `DescriptionReader.inputs` gives it."""

CHUNK = 4096
FEWEST_CLASSES = 3
FEW_PHOTOS = 10


@dataclass(frozen=True)
class Unlabelled:
    """Photos of any classes, and the unseen classes that may be among them."""

    features: Floats
    unseen: Sequence[Inputs]


@dataclass(frozen=True)
class Seen:
    """A part of the data shares `pool` with the whole, so validation folds cost no copies."""

    pool: Floats
    rows: Indices
    """The rows of `pool` that are this set's photos."""
    labels: Indices
    """For each of those, its class: an index into `descriptions`."""
    descriptions: Sequence[Inputs]
    kinds: Sequence[Kind]
    """The kinds of description to learn from."""
    seed: int = 0
    unlabelled: Unlabelled | None = None
    painted: Callable[[Graph], str] | None = None
    """For a method that generates pictures: the nodes that give the features of one class's."""
    transform: Callable[[Floats], Floats] = np.asarray
    """Applied to features as they are read."""

    @property
    def features(self) -> Floats:
        """(photos, width)"""
        return self.transform(self.pool[self.rows])

    def chunks(self) -> Iterator[tuple[Floats, Indices]]:
        """Features and labels, a few thousand photos at a time."""
        for start in range(0, len(self.rows), CHUNK):
            yield self.transform(self.pool[self.rows[start : start + CHUNK]]), self.labels[start : start + CHUNK]

    def stacked(self, name: str) -> Floats:
        """One input of every class: (classes, ...)."""
        return np.stack([inputs[name] for inputs in self.descriptions])

    def has(self, kind: Kind) -> NDArray[np.bool_]:
        """Which classes have this kind of description."""
        return self.stacked("present")[:, KINDS.index(kind)] > 0

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.labels, minlength=len(self.descriptions))

    @cached_property
    def means(self) -> Floats:
        """(classes, width)"""
        groups = (self.pool[self.rows[self.labels == label]] for label in range(len(self.counts)))
        return np.stack([self.transform(group).mean(axis=0) for group in groups])

    @cached_property
    def scarce(self) -> NDArray[np.bool_]:
        """Which classes have few photos, and far fewer than the others."""
        return np.asarray(self.counts <= min(np.median(self.counts) / 2, FEW_PHOTOS))

    @cached_property
    def covariance(self) -> Floats:
        """Of photos around their own class's mean: (width, width)."""
        residuals = (features - self.means[labels] for features, labels in self.chunks())
        return np.asarray(sum(chunk.T @ chunk for chunk in residuals) / max(len(self.rows) - len(self.counts), 1))

    @cached_property
    def centre(self) -> Floats:
        """The mean of all photos."""
        return np.asarray(np.average(self.means, axis=0, weights=self.counts), np.float32)

    @cached_property
    def sums(self) -> Floats:
        """Of each class's photos, less the centre: (classes, width)."""
        return np.asarray((self.means - self.centre) * self.counts[:, None])

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues of XX' for the centred photos X, largest first, and its eigenvectors as columns."""
        within = self.covariance * max(len(self.rows) - len(self.counts), 1)
        values, vectors = np.linalg.eigh(within + self.sums.T @ (self.means - self.centre))
        return np.maximum(values[::-1], 0), vectors[:, ::-1].astype(np.float32, order="C")

    def with_features(self, features: Floats) -> "Seen":
        """The same photos as other vectors, row for row."""
        return replace(self, pool=features, rows=np.arange(len(features)))

    def part(self, photos: NDArray[np.bool_], classes: NDArray[np.bool_]) -> "Seen":
        """The chosen photos of the chosen classes, renumbered."""
        kept = photos & classes[self.labels]
        return replace(
            self,
            rows=self.rows[kept],
            labels=(np.cumsum(classes) - 1)[self.labels[kept]],
            descriptions=list(compress(self.descriptions, classes)),
        )
