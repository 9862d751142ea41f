"""One collection in memory, kept in step with the registry."""

import logging
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from threading import Lock, Thread

import numpy as np

from firstsight.cpus import in_parallel
from firstsight.engine import Engine
from firstsight.entries import ClassVectors, Entry
from firstsight.errors import NotFoundError
from firstsight.registry.records import Changes, Head, StoredClass, VectorKey
from firstsight.registry.store import Registry
from firstsight.scoring.scorer import Scorer

# Vectors are stored as they are made, so a replica that is stopped halfway through a large registry loses little.
STORED_AT_ONCE = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    head: Head
    scorer: Scorer


class Mirror:
    def __init__(self, registry: Registry, engine: Engine, collection: str) -> None:
        self._registry, self._engine, self._collection = registry, engine, collection
        self.snapshot = Snapshot(Head(), Scorer(engine))
        self._keys: dict[str, str] = {}
        """Each class's name key, by its id."""
        self._lock = Lock()
        self._encoding: Future[None] | None = None
        self._encoding_since = 0.0

    def refresh(self, patience: float | None = None) -> bool:
        """Take in what has been written, and say whether all of it is in.

        What another bundle wrote has to be encoded first. That goes on in the background once it has taken
        `patience` seconds.
        """
        while True:
            with self._lock:
                earlier = self._encoding is not None and not self._encoding.done()
                if not earlier and self._load():
                    return True
                encoding, since = self._encoding, self._encoding_since
            assert encoding
            try:
                encoding.result(None if patience is None else max(since + patience - time.monotonic(), 0))
            except TimeoutError:
                return False
            if not earlier:
                return True

    def _load(self) -> bool:
        """Apply the changes if their vectors are stored, and otherwise start encoding them."""
        with self._registry.read(self._collection) as reader:
            if reader.head() == self.snapshot.head:
                return True
            changes = reader.changes(self.snapshot.head, self._engine.fingerprint)
        missing = [
            (stored, example_id)
            for stored in changes.classes
            for example_id in (None, *stored.examples)
            if _key(stored, example_id) not in changes.vectors
        ]
        if not missing:
            self._apply(changes)
            return True
        self._encoding, self._encoding_since = Future(), time.monotonic()
        Thread(target=self._encode_and_apply, args=(changes, missing, self._encoding), daemon=True).start()
        return False

    def _encode_and_apply(
        self, changes: Changes, missing: list[tuple[StoredClass, str | None]], done: Future[None]
    ) -> None:
        try:
            for start in range(0, len(missing), STORED_AT_ONCE):
                log.info("Encoding %r for this bundle: %d of %d done", self._collection, start, len(missing))
                results = in_parallel(self._encode, missing[start : start + STORED_AT_ONCE], self._engine.workers)
                encoded = dict(result for result in results if result)
                changes.vectors.update(encoded)
                with self._registry.write(self._collection) as writer:
                    writer.store_vectors(self._engine.fingerprint, encoded)
            self._apply(changes)
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    def _encode(self, item: tuple[StoredClass, str | None]) -> tuple[VectorKey, bytes] | None:
        stored, example_id = item
        if example_id is None:
            return _key(*item), self._engine.encode(stored.description).to_bytes()
        with suppress(NotFoundError):  # Deleted since; the next change will say so.
            with self._registry.read(self._collection) as reader:
                photo = reader.photo(example_id)
            return _key(*item), self._engine.example_features(BytesIO(photo)).tobytes()
        return None

    def _apply(self, changes: Changes) -> None:
        keys = {} if changes.complete else self._keys
        touched = [*changes.removed, *(stored.id for stored in changes.classes)]
        gone = dict.fromkeys(keys[id_] for id_ in touched if id_ in keys)
        written = {stored.description.key: self._entry(stored, changes) for stored in changes.classes}
        scorer = Scorer(self._engine) if changes.complete else self.snapshot.scorer
        self.snapshot, self._keys = Snapshot(changes.head, scorer.changed(gone | written)), keys
        for id_ in changes.removed:
            keys.pop(id_, None)
        keys.update((stored.id, stored.description.key) for stored in changes.classes)

    def _entry(self, stored: StoredClass, changes: Changes) -> Entry | None:
        """None for a class that this bundle cannot score."""
        description = stored.description
        examples = {
            id_: np.frombuffer(data, np.float32)
            for id_ in stored.examples
            if (data := changes.vectors.get(_key(stored, id_)))
        }
        if not (examples or self._engine.is_described(description)):
            return None
        vectors = ClassVectors.from_bytes(changes.vectors[_key(stored, None)])
        return Entry(description, vectors, self._engine.is_seen(description.name), examples)


def _key(stored: StoredClass, example_id: str | None) -> VectorKey:
    return stored.id, stored.description.digest if example_id is None else stored.examples[example_id]
