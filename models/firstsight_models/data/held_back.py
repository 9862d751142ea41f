"""From what a command was given to the labelled features that evaluation takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firstsight.errors import InvalidError
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.runtime import Floats
from firstsight_models.data.precomputed import open_precomputed


@dataclass(frozen=True)
class HeldBack:
    """The test split. Any number of evaluations can share one."""

    features: Floats
    truths: Sequence[str]
    photos: Sequence[Path | None]
    """None where only the features were given."""
    skipped: int = 0


def load_test(
    path: Path,
    names: Sequence[str],
    embed: Callable[[Sequence[Path]], Mapping[Path, Floats]],
    splits: Path | None = None,
    outsiders: bool = False,
) -> HeldBack:
    """`path` is as for `load_training`, and `names` are the classes in their table's order."""
    if precomputed := open_precomputed(path, splits):
        features, labels = precomputed.read("test", names, outsiders)
        if not len(labels):
            raise InvalidError(f"The splits keep no photo of {path} for testing.")
        return HeldBack(features, labels.tolist(), [None] * len(labels))
    truths = label_photos(path, names, outsiders)
    if not (found := embed(list(truths))):
        raise InvalidError(f"No photo in {path} can be read.")
    return HeldBack(
        np.array(list(found.values())), [truths[photo] for photo in found], list(found), len(truths) - len(found)
    )


def label_photos(root: Path, names: Iterable[str], outsiders: bool) -> dict[Path, str]:
    """Each photo's class. With `outsiders`, a folder that matches none of `names` gives its own name."""
    folders = read_photo_folders(root)
    try:
        matched = match_folders(folders, names, otherwise=class_name if outsiders else None)
    except InvalidError as error:
        raise InvalidError(f"{error} If they should be answered as unknown, pass --outsiders.") from error
    return {photo: name for name, photos in matched.items() for photo in photos}
