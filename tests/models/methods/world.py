"""A made-up data set whose features are a noisy linear function of its classes' descriptions."""

import numpy as np

from firstsight.gaussian import unit
from firstsight.manifest import KINDS
from firstsight_models.compiled import Compiled
from firstsight_models.data.seen import Seen

WIDTH = 24
ATTRIBUTES = 6
NAME_WIDTH = 20


class World:
    """The first `seen` classes are trained on. `a` and `x` are the centred descriptions and photos."""

    def __init__(self, kinds=("name", "attributes"), seen=15, unseen=5, name_effect=1.0, noise=0.6):
        random = np.random.default_rng(0)
        self.seen, count = seen, seen + unseen
        names = unit(random.normal(size=(count, NAME_WIDTH)))
        values = random.uniform(size=(count, ATTRIBUTES))
        self.attributes = (values * [1, 1, 10, 10, 100, 5000]).astype("f")
        means = 3 * values @ random.normal(size=(ATTRIBUTES, WIDTH))
        means += name_effect * names @ random.normal(size=(NAME_WIDTH, WIDTH))
        labels = np.repeat(np.arange(count), random.integers(12, 20, count))
        features = unit(means[labels] + noise * random.normal(size=(len(labels), WIDTH))).astype("f")
        self.descriptions = [
            {
                "present": np.array([kind in kinds for kind in KINDS], "f"),
                "name": name.astype("f"),
                "attributes": attributes,
                "attribute_variances": np.zeros(ATTRIBUTES, "f"),
            }
            for name, attributes in zip(names, self.attributes, strict=True)
        ]
        rows = np.flatnonzero(labels < seen)
        self.data = Seen(features, rows, labels[rows], self.descriptions[:seen], kinds)
        self.features, self.labels, self.all_labels = features, labels[rows], labels
        self.all_x = features - features[rows].mean(axis=0, dtype="d")
        self.x = self.all_x[rows]
        views = {"name": names, "attributes": values / np.ptp(values[:seen], axis=0)}
        self.views = {kind: unit(view - view[:seen].mean(axis=0)) for kind, view in views.items()}
        self.a = np.hstack([self.views[kind] for kind in kinds]) / len(kinds) ** 0.5

    def scores(self, model, descriptions=None):
        """Of every photo for every class, through the exported graphs."""
        compiled = Compiled(model, WIDTH)
        rows, biases = compiled.rows(descriptions or self.descriptions)
        return compiled.queries(self.features) @ rows.T + biases


def assert_same_choices(scores, expected, tolerance=1e-3):
    """Equal, but for a term that all of a photo's classes share."""
    scores, expected = (each - each.mean(axis=1, keepdims=True) for each in (scores, expected))
    np.testing.assert_allclose(scores, expected, atol=tolerance * np.abs(expected).max())
