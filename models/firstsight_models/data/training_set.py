"""From what a command was given to what training takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from firstsight.classes import Description
from firstsight.errors import InvalidError
from firstsight.runtime import Floats
from firstsight.tables.files import read_classes
from firstsight.terminal import say
from firstsight_models.backbones import siglip
from firstsight_models.backbones.prepared import Prepared, prepare, prepare_for_features
from firstsight_models.data.features import pictures
from firstsight_models.data.labelled import Labelled, read_labelled, stack_features
from firstsight_models.data.pool import Pool
from firstsight_models.data.precomputed import open_precomputed
from firstsight_models.data.unlabelled import open_unlabelled
from firstsight_models.data.wordnet import WordNet, with_parents


@dataclass(frozen=True)
class TrainingSet:
    """Any number of trainings can share one."""

    prepared: Prepared
    classes: Sequence[Description]
    seen: set[str]
    features: Callable[[], Pool]
    """The first call runs the backbone, so a bad table can fail before that."""
    unlabelled: Callable[[], Floats] | None = None
    labelled: Labelled | None = None
    """None where only features were given."""

    def pictures(self, size: int) -> Pool:
        """The photos themselves as small squares, row for row with their features."""
        assert self.labelled
        return stack_features(self.labelled, pictures(self.labelled.all_photos, size), np.uint8)


def load_training(
    path: Path,
    table: Path | None = None,
    splits: Path | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    word_vectors: Path | None = None,
    int8: bool = True,
    unlabelled: Path | None = None,
    wordnet: Path | None = None,
) -> TrainingSet:
    """`path` is a folder of photos, or features: res101.mat, its folder, or an .npz."""
    nouns = WordNet(wordnet) if wordnet else None

    def complete(
        prepared: Prepared, classes: Sequence[Description], seen: set[str], pool: Callable[[], Pool]
    ) -> TrainingSet:
        others = open_unlabelled(unlabelled, prepared, precomputed) if unlabelled else None
        return TrainingSet(prepared, with_parents(classes, seen, nouns) if nouns else classes, seen, pool, others)

    if precomputed := open_precomputed(path, splits):
        if backbone or weights:
            raise InvalidError(f"{precomputed.path} holds features already, so leave out --backbone and --weights.")
        classes = read_classes(table) if table else precomputed.classes()
        pool = Pool.labelled(*precomputed.read("train", [description.name for description in classes]))
        _announce(len(pool.matrix), len(pool), len(classes))
        prepared = prepare_for_features(precomputed.path.name, pool.matrix.shape[1], word_vectors)
        return complete(prepared, classes, set(pool), lambda: pool)

    labelled = read_labelled(path, table)
    photos = labelled.all_photos
    _announce(len(photos), len(labelled.photos), len(labelled.classes))
    prepared = prepare(backbone or siglip.BACKBONE.name, weights, int8, word_vectors).checked_on(photos)
    features = cache(lambda: stack_features(labelled, prepared.features(photos)))
    return replace(complete(prepared, labelled.classes, set(labelled.photos), features), labelled=labelled)


def _announce(photos: int, seen: int, classes: int) -> None:
    say(f"{photos:,} photos of {seen:,} seen classes, and {classes - seen:,} unseen classes.")
