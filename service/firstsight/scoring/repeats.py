"""A photo that is an example, but for its size and compression, gets that example's class.

Without this, one example would not outweigh a class's training photos, and a correction could fail to hold.
"""

from collections.abc import Sequence

import numpy as np

from firstsight.entries import Entry
from firstsight.runtime import Floats

# On training photos, other classes' photos stay below the first, and nine in ten stored copies are above the second.
COSINES = (0.98, 0.99)
LOGITS = (0.0, 30.0)


class Repeats:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._size, counts = len(entries), np.array([len(entry.examples) for entry in entries])
        self._pictured = np.flatnonzero(counts)
        self._starts = (np.cumsum(counts) - counts)[self._pictured]
        self._examples = np.array([example for entry in entries for example in entry.examples.values()])

    def nearest(self, features: Floats) -> Floats:
        """For each class, the cosine of its nearest example, or -1."""
        cosines = np.full(self._size, -1, np.float32)
        if len(self._examples):
            cosines[self._pictured] = np.maximum.reduceat(self._examples @ features, self._starts)
        return cosines

    def __call__(self, features: Floats) -> Floats:
        return np.interp(self.nearest(features), COSINES, LOGITS)
