"""The first term of a score: the cosine between the photo and the class's best phrase."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from firstsight.entries import Entry
from firstsight.gaussian import unit
from firstsight.runtime import Floats

# The constants below are SigLIP 2's. docs/architecture.md says how they were chosen.
# A phrase's cosine with its class's photos when it says nothing of them (a code), and when it describes them.
MEANINGLESS, MEANINGFUL = 0.06, 0.10
# A class's photos stand in for one more phrase. This is its cosine at their mean, when the real phrases are
# meaningless and when they are meaningful, and how fast it falls with the cosine between photos.
STAND_IN_PEAKS = (0.165, 0.14)
PHRASE_PER_PHOTO_COSINE = 0.3
# How much of its cosine with the class's other photos a mean of n photos loses to noise, times n.
MEAN_NOISE = 0.03


def trust(cosines: Floats) -> Floats:
    """From 0 to 1: how well phrases with these cosines to their classes' photos describe them."""
    return np.clip((cosines - MEANINGLESS) / (MEANINGFUL - MEANINGLESS), 0, 1)


class PhraseTerm:
    """Taking the best phrase, not the mean, lets a poor phrase or a name such as SKU-1037 do no harm."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        counts = np.array([len(entry.vectors.phrases) for entry in entries])
        self._worded = np.flatnonzero(counts)
        self._starts = (np.cumsum(counts) - counts)[self._worded]
        self._phrases = np.concatenate([entry.vectors.phrases for entry in entries])
        self._size = len(entries)

        self._pictured = np.flatnonzero([entry.photos for entry in entries])
        pictured = [entry for entry in entries if entry.photos]
        means = np.array([entry.photo_mean for entry in pictured], np.float32).reshape(-1, self._phrases.shape[1])
        fit = np.array([entry.phrase_fit for entry in pictured])
        noise = MEAN_NOISE / np.array([entry.photos for entry in pictured])
        self._stand_ins = PHRASE_PER_PHOTO_COSINE * unit(means)
        self._offsets = np.interp(trust(fit), (0, 1), STAND_IN_PEAKS) + PHRASE_PER_PHOTO_COSINE * (noise - 1)

    def best_phrases(self, features: Floats) -> Floats:
        """(..., classes): the cosine of each class's best real phrase, and 0 for a class that has none."""
        best = np.zeros((*features.shape[:-1], self._size), np.float32)
        best[..., self._worded] = np.maximum.reduceat(features @ self._phrases.T, self._starts, axis=-1)
        return best

    def summed_phrases(self, vectors: Floats) -> Floats:
        """(vectors, classes): the cosine with the sum of each class's phrases, and NaN for a class that has none."""
        cosines = np.full((len(vectors), self._size), np.nan, np.float32)
        cosines[:, self._worded] = np.add.reduceat(vectors @ self._phrases.T, self._starts, axis=1) / self._lengths
        return cosines

    @cached_property
    def _lengths(self) -> Floats:
        """Of those sums. A lone phrase has unit length."""
        bounds = np.append(self._starts, len(self._phrases))
        lengths = np.ones(len(self._starts), np.float32)
        for index in np.flatnonzero(np.diff(bounds) > 1):
            lengths[index] = np.linalg.norm(self._phrases[bounds[index] : bounds[index + 1]].sum(axis=0))
        return lengths

    def with_stand_ins(self, features: Floats, best_phrases: Floats) -> Floats:
        best = best_phrases.copy()
        stand_ins = features @ self._stand_ins.T + self._offsets
        best[..., self._pictured] = np.maximum(best[..., self._pictured], stand_ins)
        return best
