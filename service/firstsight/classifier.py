"""Classifying in the caller's own process, with no server and no registry."""

import os
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

from firstsight.answers import Answer, Options
from firstsight.arguments import Classes, Photo, named_content, printable, several, table_or_classes
from firstsight.classes import Description, name_key
from firstsight.cpus import in_parallel
from firstsight.engine import Engine
from firstsight.entries import Entry
from firstsight.errors import BadClassError, NotFoundError
from firstsight.images import example_photo
from firstsight.registry.records import Thresholds
from firstsight.registry.writer import photo_digest
from firstsight.runtime import Device, Floats
from firstsight.scoring.scorer import Scorer
from firstsight.tables.files import read_classes
from firstsight.terminal import track


class Classifier:
    """It gives the answers that a server would. Threads may share one; its classes last as long as it does."""

    def __init__(self, bundle: str | os.PathLike[str], classes: Classes | None = None, device: Device = "cpu") -> None:
        """It starts with `classes`, or else with the bundle's own."""
        self.engine = Engine(Path(bundle), device)
        self.thresholds = Thresholds()
        self._entries: dict[str, Entry] = {}
        self._scorer, self._changed = Scorer(self.engine), set[str]()
        self._lock = Lock()
        if classes is None:
            self._put(self.engine.bundle.classes())
        else:
            self.register(classes)

    @property
    def scorer(self) -> Scorer:
        with self._lock:
            if self._changed:
                self._scorer = self._scorer.changed({key: self._usable(key) for key in self._changed})
                self._changed.clear()
            return self._scorer

    def register(self, classes: Classes) -> None:
        """Create classes or merge into them by name, all or none."""
        if isinstance(given := table_or_classes(classes), Path):
            given = read_classes(given, self.engine.manifest.attribute_names)
        merged = []
        for update in given:
            known = self._entries.get(update.key)
            merged.append(known.description.merge(update) if known else update)
            if problem := self.engine.problem(merged[-1], bool(known and known.examples)):
                raise BadClassError(f"{update.name!r}: {problem}")
        self._put(merged)

    def add_examples(self, name: str, photos: Sequence[Photo]) -> None:
        stored = [example_photo(*_open(photo)) for photo in several(photos)]
        features = in_parallel(self.engine.example_features, map(BytesIO, stored), self.engine.workers)
        examples = dict(zip((photo_digest(photo)[:32] for photo in stored), features, strict=True))
        if name_key(name) not in self._entries:
            self._put([Description(name=name)])
        with self._lock:
            entry = self._entries[name_key(name)]
            self._entries[name_key(name)] = replace(entry, examples={**entry.examples, **examples})
            self._changed.add(name_key(name))

    def delete_class(self, name: str) -> None:
        with self._lock:
            if not self._entries.pop(name_key(name), None):
                raise NotFoundError(f"There is no class {name!r}.")
            self._changed.add(name_key(name))

    def embed(self, photo: Photo) -> Floats:
        return self.engine.features(self.engine.pixels(*_open(photo)))

    def classify(self, photo: Photo, **options: Any) -> Answer:
        """It takes the options of `Client.classify_many`."""
        asked = Options.model_validate({**options, "labels": several(options.get("labels", []))}, extra="forbid")
        scorer = self.scorer.only(asked.labels) if asked.labels else self.scorer
        answer = scorer.answer(self.embed(photo), asked, self.thresholds)
        answer.filename = None if isinstance(photo, bytes) else printable(Path(photo).name)
        return answer

    def _put(self, descriptions: Sequence[Description]) -> None:
        encoded = in_parallel(self.engine.encode, descriptions, self.engine.workers)
        vectors = list(track(encoded, "Reading descriptions", len(descriptions)))
        with self._lock:
            for description, each in zip(descriptions, vectors, strict=True):
                examples = known.examples if (known := self._entries.get(description.key)) else {}
                self._entries[description.key] = Entry(
                    description, each, self.engine.is_seen(description.name), examples
                )
                self._changed.add(description.key)

    def _usable(self, key: str) -> Entry | None:
        entry = self._entries.get(key)
        return entry if entry and (entry.examples or self.engine.is_described(entry.description)) else None


def _open(photo: Photo) -> tuple[BytesIO, str]:
    name, content = named_content(photo)
    return BytesIO(content), name
