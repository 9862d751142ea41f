"""How like each class a photo is, on raw similarities rather than on probabilities among the classes."""

from collections.abc import Sequence

import numpy as np

from firstsight.entries import Entry
from firstsight.gaussian import unit
from firstsight.manifest import Calibration
from firstsight.runtime import Floats
from firstsight.scoring.phrase_term import PHRASE_PER_PHOTO_COSINE

# How much it counts that a photo fits a class's phrases better or worse than the class's examples do.
FIT_WEIGHT = 2.0
# The more classes there are, the nearer a stranger's photo comes to one of their phrases by chance. This is what is
# added to the bundle's threshold at these numbers of classes.
CLASS_COUNTS, CHANCE_COSINES = (30, 80, 330), (-0.007, 0.0, 0.01)


def chance_cosine(classes: int) -> float:
    return float(np.interp(np.log(max(classes, 1)), np.log(CLASS_COUNTS), CHANCE_COSINES))


class Familiarity:
    """In cosines between photos. A photo reaches 0 by being near enough a phrase, a prototype or the examples."""

    def __init__(self, entries: Sequence[Entry], calibration: Calibration) -> None:
        self._size, self._threshold = len(entries), calibration.prototype_threshold
        self._phrase_threshold = calibration.phrase_threshold
        self._prototypes = unit(np.array([entry.vectors.prototype for entry in entries]))
        pictured = [entry for entry in entries if entry.examples]
        self._pictured = np.flatnonzero([bool(entry.examples) for entry in entries])
        self._example_means = unit(np.array([entry.example_mean for entry in pictured]))
        self._fits = np.array([entry.phrase_fit for entry in pictured])

    def __call__(self, features: Floats, best_phrases: Floats | None, chance: float) -> Floats:
        """`chance` is the `chance_cosine` of all the candidates."""
        threshold = self._threshold
        familiarity = self._prototypes @ features - threshold if self._prototypes.size else np.full(self._size, -1.0)
        if best_phrases is not None:
            by_phrase = (best_phrases - self._phrase_threshold - chance) / PHRASE_PER_PHOTO_COSINE
            familiarity = np.maximum(familiarity, by_phrase)
        if len(self._pictured):
            by_examples = self._example_means @ features - threshold
            if best_phrases is not None:
                by_examples += FIT_WEIGHT * (best_phrases[self._pictured] - self._fits)
            # Examples tell lookalikes apart better, so the description only keeps a photo from falling below 0.
            familiarity[self._pictured] = np.maximum(by_examples, np.minimum(familiarity[self._pictured], 0))
        return familiarity
