"""Finding classes that the model can hardly tell apart."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from firstsight.cpus import in_parallel
from firstsight.entries import Entry
from firstsight.gaussian import unit
from firstsight.runtime import Floats
from firstsight.scoring.scorer import Scorer
from firstsight.scoring.shelves import Shelf

# In SigLIP 2, "sofa" and "couch" are above this, and "cat" and "dog" below.
ALIKE = 0.96


def lookalikes(scorer: Scorer, keys: Sequence[str]) -> list[tuple[Entry, Entry, float]]:
    """For each of these classes that has one, its closest lookalike and their similarity.

    Two classes are alike when they are so in every way in which the model knows both.
    """
    asked = [entry for entry in map(scorer.entries.find, keys) if entry]
    closest: dict[Entry, tuple[Entry, float]] = {}
    shelves = scorer.entries.all if asked else []
    similarities = in_parallel(lambda shelf: _similarity(shelf, asked), shelves, scorer.engine.workers)
    for shelf, similarity in zip(shelves, similarities, strict=True):
        for entry, row in zip(asked, similarity, strict=True):
            if entry.description.key in shelf.by_key:
                row[shelf.entries.index(entry)] = 0
            if row.max() >= closest.get(entry, (entry, ALIKE))[1]:
                closest[entry] = shelf.entries[row.argmax()], min(float(row.max()), 1.0)
    return [(entry, *closest[entry]) for entry in asked if entry in closest]


def _similarity(shelf: Shelf, asked: Sequence[Entry]) -> Floats:
    return np.nan_to_num(reduce(np.fmin, _cosines(shelf, asked)), copy=False)


def _cosines(shelf: Shelf, asked: Sequence[Entry]) -> Iterator[Floats]:
    """For each way of knowing classes, (asked, the shelf's), with NaN where either is not known that way."""
    if shelf.phrases:
        sums = np.array([entry.vectors.phrases.sum(axis=0) for entry in asked])
        cosines = shelf.phrases.summed_phrases(unit(sums))
        cosines[~sums.any(axis=1)] = np.nan
        yield cosines
    if shelf.rows is not None:
        centre, lengths = shelf.row_spread
        rows = unit(np.array([entry.vectors.row for entry in asked]) - centre)
        yield (rows @ shelf.rows.T - (rows @ centre)[:, None]) / np.maximum(lengths, 1e-12)
    if shelf.pictured and (pictured := [entry for entry in asked if entry.examples]):
        cosines = np.full((len(asked), len(shelf.entries)), np.nan, np.float32)
        ours, theirs = (unit(np.array([entry.example_mean for entry in side])) for side in (pictured, shelf.pictured))
        places = ([bool(entry.examples) for entry in side] for side in (asked, shelf.entries))
        cosines[np.ix_(*places)] = ours @ theirs.T
        yield cosines
