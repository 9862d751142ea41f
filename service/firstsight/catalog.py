"""Changing a collection's classes and examples.

A write encodes first, with no lock held. It then decides again under the collection's lock, stores what it
encoded with the change, and returns once the change counts on this replica.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO

from firstsight.classes import Description
from firstsight.cpus import in_parallel
from firstsight.engine import Engine
from firstsight.errors import BadClassError, ChangedError, ConflictError
from firstsight.images import example_photo
from firstsight.live import LiveCollections
from firstsight.registry.reader import Reader
from firstsight.registry.records import DEFAULT_COLLECTION, StoredClass
from firstsight.registry.store import Registry
from firstsight.registry.writer import Writer, photo_digest
from firstsight.tables import Table


@dataclass(frozen=True)
class Import:
    table: Table
    sync: bool = False
    discard_examples: bool = False
    force: bool = False


@dataclass
class Plan:
    """What an import does. `kept` are classes that `sync` would remove but for their examples."""

    revision: int
    added: list[Description] = field(default_factory=list)
    changed: list[tuple[StoredClass, Description]] = field(default_factory=list)
    removed: list[StoredClass] = field(default_factory=list)
    kept: list[StoredClass] = field(default_factory=list)
    listed: list[tuple[Description, int]] = field(default_factory=list)
    """Each imported class as it will be, and its number of examples."""

    @property
    def redescribed(self) -> list[Description]:
        return self.added + [new for old, new in self.changed if new.digest != old.description.digest]


@dataclass(frozen=True)
class Example:
    photo: bytes
    features: bytes


class Catalog:
    def __init__(self, registry: Registry, engine: Engine, live: LiveCollections) -> None:
        self._registry, self._engine, self._live = registry, engine, live

    def preview(self, collection: str, wanted: Import) -> Plan:
        with self._registry.read(collection) as reader:
            return self._plan(reader, wanted)

    def register(self, collection: str, wanted: Import) -> Plan:
        """Create classes, or merge into those of the same name: all of them or none."""
        encoded = self._encode(self.preview(collection, wanted).redescribed)
        with self._registry.write(collection) as writer:
            plan = self._plan(writer, wanted)
            writer.remove(plan.removed)
            self._store(writer, writer.add(plan.added) + writer.rewrite(plan.changed), plan.redescribed, encoded)
            plan.revision = writer.revision
        self._live.catch_up(collection)
        return plan

    def seed(self) -> None:
        """Give the bundle's classes to a default collection that was never written."""
        if (classes := self._engine.bundle.classes()) and not self._registry.head(DEFAULT_COLLECTION).revision:
            encoded = self._encode(classes)
            with self._registry.write(DEFAULT_COLLECTION) as writer:
                if not writer.revision:
                    self._store(writer, writer.add(classes), classes, encoded)

    def replace(self, collection: str, name: str, description: Description, if_match: str | None) -> StoredClass:
        """Give a class a whole new description, and perhaps name. It keeps its examples."""

        def check(reader: Reader) -> StoredClass:
            stored = _matching(reader, name, if_match)
            if description.key != stored.description.key and reader.find([description.key]):
                raise ConflictError(f"There is a class {description.name!r} already. Choose another name.")
            self._check(description, stored, "")
            return stored

        with self._registry.read(collection) as reader:
            check(reader)
        encoded = self._encode([description])
        with self._registry.write(collection) as writer:
            rewritten = writer.rewrite([(check(writer), description)])
            self._store(writer, rewritten, [description], encoded)
        self._live.catch_up(collection)
        return rewritten[0]

    def remove(self, collection: str, name: str, if_match: str | None) -> int:
        with self._registry.write(collection) as writer:
            writer.remove([_matching(writer, name, if_match)])
        self._live.catch_up(collection)
        return writer.revision

    def prepare_example(self, file: IO[bytes], name: str) -> Example:
        """Its features are those of the photo as it is stored, which any replica can make again."""
        photo = example_photo(file, name)
        return Example(photo, self._engine.example_features(BytesIO(photo)).tobytes())

    def add_examples(self, collection: str, name: str, examples: Sequence[Example]) -> tuple[int, list[str]]:
        """The revision and the examples' ids. The class is created if need be."""
        bare = Description(name=name)
        with self._registry.read(collection) as reader:
            exists = reader.find([bare.key])
        encoded = self._encode([] if exists else [bare])
        with self._registry.write(collection) as writer:
            if not (owner := writer.find([bare.key]).get(bare.key)):
                [owner] = writer.add([bare])
                self._store(writer, [owner], [bare], encoded)
            ids = writer.add_examples(owner, [example.photo for example in examples])
            features = {(owner.id, photo_digest(example.photo)): example.features for example in examples}
            writer.store_vectors(self._engine.fingerprint, features)
        self._live.catch_up(collection)
        return writer.revision, ids

    def remove_example(self, collection: str, example_id: str) -> int:
        with self._registry.write(collection) as writer:
            writer.remove_example(example_id)
        self._live.catch_up(collection)
        return writer.revision

    def _plan(self, reader: Reader, wanted: Import) -> Plan:
        plan = Plan(reader.head().revision)
        existing = reader.find(update.key for update in wanted.table.classes)
        for update, place in zip(wanted.table.classes, wanted.table.places, strict=True):
            stored = existing.get(update.key)
            description = self._merged(stored, update, is_table=bool(wanted.table.columns)) if stored else update
            if not wanted.force:
                self._check(description, stored, place)
            plan.listed.append((description, len(stored.examples) if stored else 0))
            if not stored:
                plan.added.append(description)
            elif description.model_dump_json() != stored.description.model_dump_json():
                plan.changed.append((stored, description))
        if wanted.sync:
            for stored in reader.find(sorted(reader.keys() - existing.keys())).values():
                (plan.kept if stored.examples and not wanted.discard_examples else plan.removed).append(stored)
        return plan

    def _merged(self, stored: StoredClass, update: Description, is_table: bool) -> Description:
        """A table's empty cell erases nothing, unless the stored attributes are another bundle's."""
        by_key = is_table and not self._engine.problem(stored.description, has_examples=True)
        return stored.description.merge(update, by_key)

    def _check(self, description: Description, stored: StoredClass | None, place: str) -> None:
        """A class that another bundle accepted may still have its metadata changed."""
        if stored and stored.description.digest == description.digest:
            return
        if problem := self._engine.problem(description, has_examples=bool(stored and stored.examples)):
            raise BadClassError(f"{place}{': ' if place else ''}{description.name!r}: {problem}")

    def _encode(self, descriptions: Sequence[Description]) -> dict[str, bytes]:
        vectors = in_parallel(self._engine.encode, descriptions, self._engine.workers)
        return {description.digest: each.to_bytes() for description, each in zip(descriptions, vectors, strict=True)}

    def _store(
        self,
        writer: Writer,
        written: Sequence[StoredClass],
        described: Iterable[Description],
        encoded: dict[str, bytes],
    ) -> None:
        """Store the vectors of the `described` classes. One that a rival write has changed is encoded only now."""
        ids = {stored.description.key: stored.id for stored in written}
        vectors = {
            (ids[each.key], digest): encoded.get(digest) or self._engine.encode(each).to_bytes()
            for each in described
            for digest in [each.digest]
        }
        writer.store_vectors(self._engine.fingerprint, vectors)


def _matching(reader: Reader, name: str, if_match: str | None) -> StoredClass:
    stored = reader.get(name)
    # A proxy that compresses replies weakens their ETags.
    tags = [tag.strip().removeprefix("W/") for tag in (if_match or "*").split(",")]
    if "*" not in tags and stored.etag not in tags:
        raise ChangedError(f"{stored.description.name!r} has changed since you read it. Read it again.")
    return stored
