"""The report's experiments on a bundle that generates pictures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from firstsight.classes import Description
from firstsight.cpus import in_parallel, usable_cpus
from firstsight.images import Pixels
from firstsight.scoring.scorer import Scorer
from firstsight.terminal import track
from firstsight_models.data.features import pictures
from firstsight_models.data.held_back import HeldBack
from firstsight_models.data.seen import Indices
from firstsight_models.imagining import Imagination
from firstsight_models.report.inception import Rater, Rating
from firstsight_models.report.noisy_text import FAULTS, SHARES, garbled

MOST_CLASSES = 50
# Of each class. The rating network learns from half of the photos, and the other half is rated.
FEWEST_PHOTOS, MOST_PHOTOS, PICTURES = 4, 32, 16
SHOWN_CLASSES = 12


@dataclass(frozen=True)
class Strip:
    name: str
    photos: Pixels
    generated: Pixels


@dataclass(frozen=True)
class Gallery:
    classes: int
    of_unseen: bool
    strips: Sequence[Strip]
    network: str
    real: Rating
    generated: Mapping[str, Rating]
    """By bundle."""
    noisy: Mapping[tuple[str, float], Sequence[Rating]]
    """By fault and share of words, for each bundle."""


def make_gallery(scorer: Scorer, test: HeldBack, painters: Mapping[str, Imagination]) -> Gallery | None:
    """The first of `painters` is the scorer's own. None if there are too few photos to rate pictures by."""
    by_class: dict[str, list[Path]] = defaultdict(list)
    for photo, truth in zip(test.photos, test.truths, strict=True):
        by_class[truth] += [photo] if photo else []
    usable = [
        entry.description
        for entry in scorer.entries
        if len(by_class[entry.description.name]) >= FEWEST_PHOTOS
        and all(painter.knows(entry.description) for painter in painters.values())
    ]
    unseen = [each for each in usable if not scorer.engine.is_seen(each.name)]
    classes = _spread(unseen if len(unseen) > 1 else usable, MOST_CLASSES)
    if len(classes) < 2:
        return None

    size = scorer.engine.manifest.backbone.for_photos().size
    photos = {each.name: by_class[each.name][:MOST_PHOTOS] for each in classes}
    read = pictures([photo for own in photos.values() for photo in own], size)
    real = {name: np.array([read[photo] for photo in own]) for name, own in photos.items()}
    rater = Rater(*_labelled([own[::2] for own in real.values()]))

    def rate(described: Sequence[Description]) -> list[Rating]:
        return [rater.rate(*_labelled(_paint(painter, described))) for painter in painters.values()]

    shown, faults = _spread(classes, SHOWN_CLASSES), list(product(FAULTS, SHARES))
    painted = _paint(next(iter(painters.values())), shown)
    return Gallery(
        classes=len(classes),
        of_unseen=len(unseen) > 1,
        strips=[Strip(each.name, real[each.name], own) for each, own in zip(shown, painted, strict=True)],
        network=rater.network,
        real=rater.rate(*_labelled([own[1::2] for own in real.values()])),
        generated=dict(zip(painters, rate(classes), strict=True)),
        noisy={fault: rate(garbled(classes, *fault)) for fault in track(faults, "Garbling text", len(faults))},
    )


def _paint(painter: Imagination, classes: Sequence[Description]) -> list[Pixels]:
    return [each[:PICTURES].astype(np.uint8) for each in in_parallel(painter.generated, classes, usable_cpus())]


def _labelled(groups: Sequence[Pixels]) -> tuple[Pixels, Indices]:
    return np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))


def _spread(classes: Sequence[Description], most: int) -> Sequence[Description]:
    return classes[:: max(-(-len(classes) // most), 1)]
