"""A photo folder together with the classes that its subfolders stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firstsight.bulk.sources import read_classes
from firstsight.classes import Description
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.runtime import Floats
from firstsight.terminal import say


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
    labelled = Labelled(classes or [Description(name=name) for name in photos], photos)
    unseen = len(labelled.classes) - len(photos)
    say(f"{len(labelled.all_photos):,} photos of {len(photos):,} seen classes, and {unseen:,} unseen classes.")
    return labelled


def stack_features(labelled: Labelled, features: Mapping[Path, Floats]) -> dict[str, Floats]:
    """For each class, the features of those of its photos that could be read."""
    return {
        name: np.array([features[photo] for photo in photos if photo in features])
        for name, photos in labelled.photos.items()
    }
