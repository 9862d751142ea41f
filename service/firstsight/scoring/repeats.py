"""A photo that is an example, but for its size and compression, gets that example's class.

Without this, one example would not outweigh a class's training photos, and a correction could fail to hold.
"""

from collections.abc import Sequence

import numpy as np

from firstsight.entries import Entry
from firstsight.runtime import Floats

# On training photos, other classes' photos stay below the first, and a photo's stored copy is above the second.
COSINES = (0.98, 0.99)
LOGITS = (0.0, 30.0)


class Repeats:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._size = len(entries)
        self._examples = np.array([example for entry in entries for example in entry.examples.values()])
        self._owners = np.repeat(np.arange(self._size), [len(entry.examples) for entry in entries] or 0)

    def __call__(self, features: Floats) -> Floats:
        logits = np.zeros(self._size)
        if len(self._examples):
            np.maximum.at(logits, self._owners, np.interp(self._examples @ features, COSINES, LOGITS))
        return logits
