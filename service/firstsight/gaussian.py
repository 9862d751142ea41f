"""Classes as Gaussians with one covariance, whose means are predicted from descriptions.

The `gaussian` method fits this to the seen classes, and a collection fits it to its example photos.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import inv

from firstsight.runtime import Floats


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to unit length, leaving a zero vector as it is."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def kernel(cosines: Floats, sharpness: float) -> Floats:
    """How alike two descriptions are. It nears the plain cosine as `sharpness` nears 0."""
    return np.asarray(np.exp(sharpness * (cosines - 1)) / sharpness)


@dataclass(frozen=True)
class Regression:
    """Kernel ridge regression from descriptions to class means: a mean is `centre + similarities @ coefficients`."""

    centre: Floats
    coefficients: Floats
    inverse: Floats

    @classmethod
    def fit(cls, gram: Floats, ridge: Floats | float, means: Floats) -> "Regression":
        """`gram` is (classes, classes) and `means` is (classes, width)."""
        inverse = inv(gram.astype(np.float64) + ridge * np.eye(len(gram)))
        centre = means.mean(axis=0)
        return cls(centre, inverse.astype(np.float32) @ (means - centre).astype(np.float32), inverse)

    @property
    def variances(self) -> Floats:
        """For each class, the variance of its mean's prediction from the other classes."""
        return 1 / np.diag(self.inverse)

    @cached_property
    def errors(self) -> Floats:
        """For each class, its mean less that prediction."""
        return (self.coefficients * self.variances[:, None]).astype(np.float32)


def shrunk_precision(covariance: Floats, shrinkage: float, variance: float) -> Floats:
    """The inverse of a covariance that is drawn towards `variance` in every direction."""
    round_part = np.float32(shrinkage * variance) * np.eye(len(covariance), dtype="f")
    return np.asarray(inv((1 - shrinkage) * covariance + round_part))


def refine(expected: Floats, worth: Floats, observed: Floats, photos: Floats) -> Floats:
    """Means after seeing photos, where each `expected` mean counts as `worth` photos."""
    return np.asarray(expected + (photos / (photos + worth))[:, None] * (observed - expected))


def discriminant(means: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Rows and biases for which `rows @ x + biases` is x's log-likelihood, but for a term that all classes share."""
    rows = means @ precision
    return rows, -0.5 * np.sum(rows * means, axis=1)
