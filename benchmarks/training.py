"""The CPU seconds of each method's tuning, training and export, on made-up features of 100 and of 1,000 classes.

Usage: python -m benchmarks.training [METHOD...]
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import heading, row
from firstsight.classes import Description
from firstsight.gaussian import unit
from firstsight_models.backbones.prepared import prepare_for_features
from firstsight_models.methods import METHODS, find_method
from firstsight_models.recipe import Recipe
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training

SIZES = (100, 1000)
PHOTOS, WIDTH, ATTRIBUTES = 20, 768, 100


def cpu_seconds(prepared, method, size):
    random, needs = np.random.default_rng(0), find_method(method).needs
    values = random.uniform(0, 1, (size + size // 4, ATTRIBUTES))
    classes = [
        Description(name=f"c{at}", parent=f"p{at % 20}", attributes={f"a{i}": value for i, value in enumerate(own)})
        for at, own in enumerate(values.tolist())
    ]
    means = values @ random.normal(0, 0.1, (ATTRIBUTES, WIDTH))
    photos = unit(means[:, None] + random.normal(0, 1.5, (len(means), PHOTOS, WIDTH))).astype(np.float32)
    features = {each.name: own for each, own in zip(classes, photos[:size], strict=False)}
    unlabelled = (lambda: np.concatenate(photos[size:])) if needs.unlabelled else None
    recipe = Recipe(method, ["attributes", "parent"] if needs.parent else ["attributes"])
    with TemporaryDirectory() as folder:
        os.environ["FIRSTSIGHT_CACHE"] = folder  # No checkpoint of an earlier run may shorten this one.
        started = time.process_time()
        Training(Syllabus(prepared, classes, set(features), recipe, unlabelled)).run(features, Path(folder, "bundle"))
        return time.process_time() - started


if __name__ == "__main__":
    prepared = prepare_for_features("made-up features", WIDTH)
    heading("Method", *(f"{size:,} classes" for size in SIZES))
    for name in sys.argv[1:] or [name for name in METHODS if not find_method(name).needs.pixels]:
        with threadpool_limits(1):
            row(f"`{name}`", *(f"{cpu_seconds(prepared, name, size):.0f}" for size in SIZES))
