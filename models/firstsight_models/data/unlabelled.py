"""From what `--unlabelled` was given to features."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from firstsight.errors import InvalidError
from firstsight.folders import find_photos
from firstsight.runtime import Floats
from firstsight_models.backbones.prepared import Prepared
from firstsight_models.data.matrices import read_arrays, read_features
from firstsight_models.data.precomputed import Precomputed, feature_file


def open_unlabelled(path: Path, prepared: Prepared, trained_on: Precomputed | None) -> Callable[[], Floats]:
    """Photos in any folders, or a file of features. The file that is trained on stands for its test rows."""
    if file := feature_file(path):
        is_same = trained_on and file.samefile(trained_on.path)
        features = trained_on.test_features() if trained_on and is_same else _read(file, prepared)
        return lambda: features
    if trained_on:
        raise InvalidError(f"{trained_on.path} holds features, so --unlabelled takes an .npz or .mat of features too.")
    if not (photos := find_photos(path)):
        raise InvalidError(f"{path} holds no photos. Give --unlabelled a folder that does.")

    @cache
    def embed() -> Floats:
        if not (found := prepared.features(photos)):
            raise InvalidError(f"No photo in {path} can be read.")
        return np.array(list(found.values()))

    return embed


def _read(file: Path, prepared: Prepared) -> Floats:
    shape, width = np.shape(read_arrays(file, "features")["features"]), prepared.encoders.backbone.width
    if len(shape) != 2 or width not in shape or 0 in shape:
        raise InvalidError(
            f"`features` in {file} has shape {shape}, but needs a row of {width:,} numbers for each photo. "
            "Give features of the network that the labelled ones come from."
        )
    count = shape[0] * shape[1] // width
    return read_features(file, count, np.arange(count))
