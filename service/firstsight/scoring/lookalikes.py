"""Finding classes that the model can hardly tell apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from firstsight.entries import Entry
from firstsight.gaussian import unit
from firstsight.runtime import Floats
from firstsight.scoring.scorer import Scorer

# In SigLIP 2, "sofa" and "couch" are above this, and "cat" and "dog" below.
ALIKE = 0.96
BLOCK = 256


def lookalikes(scorer: Scorer, keys: Sequence[str]) -> Iterator[tuple[Entry, Entry, float]]:
    """For each of these classes that has one, its closest lookalike and their similarity.

    Two classes are alike when they are so in every way in which the model knows both.
    """
    entries = scorer.entries
    places = {entry.description.key: index for index, entry in enumerate(entries)}
    asked = [places[key] for key in keys if key in places]
    ways = [_padded(way) for way in _ways(entries) if any(len(vector) for vector in way)] if asked else []
    for start in range(0, len(asked), BLOCK):
        block = asked[start : start + BLOCK]
        similarity = np.full((len(block), len(entries)), np.inf, np.float32)
        for vectors, known in ways:
            similarity = np.where(
                np.outer(known[block], known), np.minimum(similarity, vectors[block] @ vectors.T), similarity
            )
        similarity[np.isinf(similarity)] = 0
        similarity[np.arange(len(block)), block] = 0
        for index, row in zip(block, similarity, strict=True):
            if row.max() >= ALIKE:
                yield entries[index], entries[int(row.argmax())], min(float(row.max()), 1.0)


def _ways(entries: Sequence[Entry]) -> Iterator[list[Floats]]:
    """A vector for each class, empty where the class is not known that way."""
    nothing = np.zeros(0, np.float32)
    yield [entry.vectors.phrases.sum(axis=0) if len(entry.vectors.phrases) else nothing for entry in entries]
    yield [entry.example_mean if entry.examples else nothing for entry in entries]
    # All rows share a large part that decides nothing.
    centre = np.mean([entry.vectors.row for entry in entries], axis=0) if len(entries) > 2 else 0
    yield [entry.vectors.row - centre for entry in entries]


def _padded(way: list[Floats]) -> tuple[Floats, Floats]:
    known = np.array([len(vector) > 0 for vector in way])
    vectors = np.zeros((len(way), max(map(len, way))), np.float32)
    vectors[known] = unit(np.array([vector for vector in way if len(vector)]))
    return vectors, known
