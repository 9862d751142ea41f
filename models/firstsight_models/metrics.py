"""The field's measures of zero-shot accuracy (Xian et al. 2019), in percent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstsight.runtime import Floats


def class_weights(labels: NDArray[Any]) -> Floats:
    """A weight for each photo, such that all classes weigh the same and the weights add up to 1."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(1 / (counts[classes] * len(counts)))


def mean_class_accuracy(correct: NDArray[np.bool_], labels: NDArray[Any]) -> float:
    return float(100 * class_weights(labels) @ correct)


def harmonic_mean(seen: Any, unseen: Any) -> Any:
    return 2 * seen * unseen / np.maximum(seen + unseen, 1e-12)
