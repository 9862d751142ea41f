"""Scoring labelled features through a bundle, as a server would."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from firstsight.answers import Answer, Options
from firstsight.classifier import Classifier
from firstsight.errors import InvalidError
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.runtime import Floats
from firstsight.tables.files import read_classes
from firstsight.terminal import say, track
from firstsight_models.data.features import extract
from firstsight_models.data.held_back import HeldBack, load_test
from firstsight_models.evaluation.verdicts import Verdicts, collect


class Judge:
    def __init__(self, bundle: Path, table: Path | None = None) -> None:
        """`table` takes the place of the bundle's own classes."""
        self.classifier = Classifier(bundle, [] if table else None)
        self.engine = engine = self.classifier.engine
        classes = read_classes(table, engine.manifest.attribute_names) if table else engine.bundle.classes()
        if table:
            self.classifier.register(classes)
        self._names = [description.name for description in classes]

    def load(self, path: Path, splits: Path | None = None, outsiders: bool = False) -> HeldBack:
        if not self._names:
            say("The bundle has no classes and no table is given, so the folders' names are the classes.")
            self._names = list(match_folders(read_photo_folders(path), [], otherwise=class_name))
            self.classifier.register(self._names)
        return load_test(path, self._names, self._embed, splits, outsiders)

    def anew(self, test: HeldBack) -> HeldBack:
        """The same photos, through this bundle's own backbone."""
        photos = [photo for photo in test.photos if photo]
        if not photos:
            raise InvalidError("This bundle has a backbone of its own, so it is tested on photos, not on features.")
        return replace(test, features=np.array(list(self._embed(photos).values())))

    def verdicts(self, test: HeldBack) -> Verdicts:
        scorer, thresholds = self.classifier.scorer, self.classifier.thresholds
        if test.features.shape[1] != (width := self.engine.manifest.backbone.width):
            raise InvalidError(
                f"These features are {test.features.shape[1]:,} wide and the bundle's are {width:,}. "
                "Give features of the network that it was trained on."
            )
        scored = [entry.description for entry in scorer.entries]
        if lost := set(self._names).intersection(test.truths) - {description.name for description in scored}:
            say(f"The bundle cannot score {len(lost):,} classes, such as {min(lost)!r}. Their photos count as wrong.")

        def ask(positions: Sequence[int], options: Options) -> dict[int, Answer]:
            tracked = track(positions, "Classifying", len(positions))
            return {at: scorer.answer(test.features[at], options, thresholds) for at in tracked}

        seen = {name: self.engine.is_seen(name) for name in self._names}
        rejects = {description.name for description in scored if description.reject}
        with threadpool_limits(1):  # The products are too small to share out.
            return Verdicts(list(collect(ask, test.photos, test.truths, seen, rejects)), thresholds, test.skipped)

    def _embed(self, photos: Sequence[Path]) -> dict[Path, Floats]:
        preprocessing = self.engine.manifest.backbone.for_photos()
        assert self.engine.backbone
        return extract(self.engine.backbone, preprocessing, photos)
