"""A photo folder together with the classes that its subfolders stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from firstsight.classes import Description
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.tables.files import read_classes
from firstsight_models.data.pool import Pool


@dataclass(frozen=True)
class Labelled:
    classes: Sequence[Description]
    photos: Mapping[str, Sequence[Path]]
    """By class name. A class without a folder is left out."""

    @property
    def all_photos(self) -> list[Path]:
        return [photo for photos in self.photos.values() for photo in photos]


def read_labelled(root: Path, table: Path | None) -> Labelled:
    """Without a table, the folders' names are the classes."""
    classes = read_classes(table) if table else []
    names = (description.name for description in classes)
    photos = match_folders(read_photo_folders(root), names, otherwise=None if table else class_name)
    return Labelled(classes or [Description(name=name) for name in photos], photos)


def stack_features(labelled: Labelled, features: Mapping[Path, NDArray[Any]], dtype: DTypeLike = np.float32) -> Pool:
    """For each class, the features of those of its photos that could be read."""
    groups = {name: [features[each] for each in photos if each in features] for name, photos in labelled.photos.items()}
    return Pool.of(groups, dtype)
