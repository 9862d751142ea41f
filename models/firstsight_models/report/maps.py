"""A few classes' photos and descriptions in each space that a bundle has, flattened by t-SNE."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from firstsight.engine import Engine
from firstsight.entries import Entry
from firstsight.gaussian import unit
from firstsight.manifest import graph_file
from firstsight.runtime import Floats, Session
from firstsight.scoring.scorer import Scorer
from firstsight_models.data.held_back import HeldBack
from firstsight_models.data.pool import Pool

# As many as can be told apart by colour.
CLASSES = 10
PHOTOS_PER_CLASS = 30


@dataclass(frozen=True)
class Space:
    title: str
    marked: str
    """What stands for a class here."""
    photos: Floats
    marks: Floats
    biases: Floats | None = None
    """If a photo is matched with a mark by their product and a bias, and not by their distance."""


@dataclass(frozen=True)
class Map:
    title: str
    marked: str
    photos: Floats
    marks: Floats
    nearest: float
    """The percentage of photos that are nearest to their own class's mark, before flattening."""


@dataclass(frozen=True)
class Atlas:
    classes: Sequence[Entry]
    labels: NDArray[np.int_]
    maps: Sequence[Map]


def make_atlas(scorer: Scorer, test: HeldBack, around: str | None) -> Atlas | None:
    """Of the classes that look most like `around`, since unlike ones lie apart in any space. None if there is one."""
    rows = Pool.labelled(test.features, np.array(test.truths)).rows
    pictured = [entry for entry in scorer.entries if entry.description.name in rows]
    if len(pictured) < 2:
        return None
    means = {name: unit(test.features[positions].mean(axis=0)) for name, positions in rows.items()}
    centre = means[around or pictured[0].description.name]
    classes = _choose(sorted(pictured, key=lambda entry: -float(means[entry.description.name] @ centre)))
    groups = [rows[entry.description.name][:PHOTOS_PER_CLASS] for entry in classes]
    labels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    spaces = _spaces(scorer.engine, classes, test.features[np.concatenate(groups)])
    return Atlas(classes, labels, [_flatten(space, labels) for space in spaces])


def _choose(entries: Sequence[Entry]) -> list[Entry]:
    """The first ones: half seen and half unseen, where there are enough of each."""
    seen, unseen = ([entry for entry in entries if entry.seen == wanted] for wanted in (True, False))
    unseen = unseen[: max(CLASSES // 2, CLASSES - len(seen))]
    return seen[: CLASSES - len(unseen)] + unseen


def _spaces(engine: Engine, classes: Sequence[Entry], features: Floats) -> Iterator[Space]:
    vectors, method = [entry.vectors for entry in classes], engine.manifest.method
    if not method:
        yield Space("Backbone features", "its name's vector", features, np.array([each.phrases[0] for each in vectors]))
        return
    prototypes = np.array([each.prototype for each in vectors])
    yield Space("Backbone features", "its mean photo, predicted if it is unseen", features, prototypes)
    if method.name == "gaussian":  # Its metric is folded into its rows, which leaves its queries as the features.
        root = np.linalg.cholesky(engine.bundle.arrays["precision"])
        yield Space("After the metric", "that mean, under the shared covariance", features @ root, prototypes @ root)
        return
    file = graph_file("query")
    outputs = Session(engine.bundle.path(file)).run(features=features) if engine.bundle.has(file) else {}
    queries, rows = outputs.get("query", features), np.array([each.row for each in vectors])
    if "embedding" in outputs:
        described = [engine.describe(engine.reader.inputs(entry.description))["embedding"] for entry in classes]
        yield Space("After the embedding", "its embedded description", outputs["embedding"], np.array(described))
        unscaled = rows * float(method.settings["temperature"])
        yield Space("After the metric", "that description, under the metric", queries, unscaled)
    else:
        biases = np.array([each.bias for each in vectors])
        yield Space("After the embedding", "the row that scores it", queries, rows, biases)


def _flatten(space: Space, labels: NDArray[np.int_]) -> Map:
    biases = -0.5 * np.sum(space.marks**2, axis=1) if space.biases is None else space.biases
    nearest = 100 * float(np.mean((space.photos @ space.marks.T + biases).argmax(axis=1) == labels))
    # Marks are often offset from the photos, or on another scale, and would be drawn as a cluster of their own.
    centre = np.mean([space.photos[labels == label].mean(axis=0) for label in range(len(space.marks))], axis=0)
    points = unit(np.concatenate([space.photos - centre, space.marks - space.marks.mean(axis=0)]))
    flat = TSNE(perplexity=min(20, len(points) / 4), max_iter=500, init="random", random_state=0).fit_transform(points)
    return Map(space.title, space.marked, flat[: len(labels)], flat[len(labels) :], nearest)
