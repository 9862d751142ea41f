"""Changes to one collection, made under its lock and committed as one revision."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Executable, bindparam, delete, insert, select, update

from firstsight import limits
from firstsight.classes import Description
from firstsight.errors import TooLargeError
from firstsight.registry.database import insert_missing
from firstsight.registry.reader import Reader, batches
from firstsight.registry.records import StoredClass, Thresholds, VectorKey
from firstsight.registry.schema import classes, collections, examples, revisions, vectors

# A reader further behind than this loads the whole collection.
REMEMBERED_REVISIONS = 10_000


def photo_digest(photo: bytes) -> str:
    return hashlib.sha256(photo).hexdigest()


class Writer(Reader):
    def __init__(self, connection: Connection, collection: str) -> None:
        """Lock the collection's row, creating it if need be, so that revisions commit in their order."""
        super().__init__(connection, collection)
        self._row = collections.c.key == self._key
        self._changed = False
        locked = None
        while locked is None:  # Again if the collection is deleted between the two statements.
            row = {"key": self._key, "name": collection, "revision": 0, "thresholds": "{}"}
            connection.execute(insert_missing(connection, collections), row)
            locked = connection.scalar(select(collections.c.revision).where(self._row).with_for_update())
        self._previous: int = locked
        self._next = self._previous + 1

    @property
    def revision(self) -> int:
        """The revision that holds this write."""
        return self._next if self._changed else self._previous

    def add(self, descriptions: Sequence[Description]) -> list[StoredClass]:
        if descriptions and self.count() + len(descriptions) > limits.CLASSES_PER_COLLECTION:
            raise TooLargeError(f"A collection holds {limits.CLASSES_PER_COLLECTION:,} classes at most.")
        added = [StoredClass(uuid4().hex, description, self._next, {}) for description in descriptions]
        rows = [{"id": new.id, "collection": self._key, **self._columns(new.description)} for new in added]
        self._change(insert(classes), rows)
        return added

    def rewrite(self, pairs: Sequence[tuple[StoredClass, Description]]) -> list[StoredClass]:
        """Give each stored class a new description."""
        rows = [{"target": old.id, **self._columns(new)} for old, new in pairs]
        self._change(update(classes).where(classes.c.id == bindparam("target")), rows)
        self._forget([(old.id, old.description.digest) for old, new in pairs if old.description.digest != new.digest])
        return [StoredClass(old.id, new, self._next, old.examples) for old, new in pairs]

    def remove(self, removed: Sequence[StoredClass]) -> None:
        """Leave only a tombstone of each class."""
        rows = [{"target": stored.id} for stored in removed]
        tombstone = update(classes).values(key=None, description=None, revision=self._next)
        self._change(tombstone.where(classes.c.id == bindparam("target")), rows)
        for table in (examples, vectors):
            self._change(delete(table).where(table.c.class_id == bindparam("target")), rows)

    def add_examples(self, owner: StoredClass, photos: Sequence[bytes]) -> list[str]:
        """The id of each photo's example. A photo that the class has already is not added again."""
        ids = {digest: id_ for id_, digest in owner.examples.items()}
        rows = []
        for photo in photos:
            if (digest := photo_digest(photo)) not in ids:
                ids[digest] = uuid4().hex
                rows.append({"id": ids[digest], "digest": digest, "photo": photo})
        if rows:
            if self.count_examples() + len(rows) > limits.EXAMPLES_PER_COLLECTION:
                raise TooLargeError(f"A collection holds {limits.EXAMPLES_PER_COLLECTION:,} examples at most.")
            self._change(insert(examples).values(class_id=owner.id, revision=self._next), rows)
            self._touch(owner)
        return [ids[photo_digest(photo)] for photo in photos]

    def remove_example(self, example_id: str) -> None:
        owner = self.example_owner(example_id)
        self._connection.execute(delete(examples).where(examples.c.id == example_id))
        self._forget([(owner.id, owner.examples[example_id])])
        self._touch(owner)

    def set_thresholds(self, thresholds: Thresholds) -> None:
        self._change(update(collections).where(self._row), [{"thresholds": thresholds.model_dump_json()}])

    def store_vectors(self, fingerprint: str, encoded: Mapping[VectorKey, bytes]) -> None:
        """Cache vectors, which is not a change. Those of a class that has gone are passed over."""
        live: set[str] = set()
        for batch in batches(list({class_id for class_id, _ in encoded})):
            query = select(classes.c.id).where(classes.c.id.in_(batch), classes.c.description.is_not(None))
            live.update(self._connection.scalars(query))
        rows = [
            {"class_id": class_id, "source": source, "fingerprint": fingerprint, "data": data}
            for (class_id, source), data in encoded.items()
            if class_id in live
        ]
        if rows:
            self._connection.execute(insert_missing(self._connection, vectors), rows)

    def commit(self) -> None:
        if self._changed:
            if not self._previous and self._count(select(collections.c.key)) > limits.COLLECTIONS:
                raise TooLargeError(f"A registry holds {limits.COLLECTIONS:,} collections at most.")
            forgotten = self._next - REMEMBERED_REVISIONS
            for statement in (
                update(collections).where(self._row).values(revision=self._next),
                insert(revisions).values(collection=self._key, revision=self._next, stamp=uuid4().hex),
                delete(revisions).where(revisions.c.collection == self._key, revisions.c.revision < forgotten),
                delete(classes).where(self._own, classes.c.key.is_(None), classes.c.revision < forgotten),
            ):
                self._connection.execute(statement)
        if self.revision:  # A write that changed nothing does not create its collection.
            self._connection.commit()

    def _columns(self, description: Description) -> dict[str, Any]:
        text = description.model_dump_json(exclude_defaults=True)
        Description.model_validate_json(text)  # One row that cannot be read back would stop every replica.
        return {"key": description.key, "description": text, "revision": self._next}

    def _touch(self, stored: StoredClass) -> None:
        self._change(update(classes).where(classes.c.id == stored.id), [{"revision": self._next}])

    def _forget(self, keys: Sequence[VectorKey]) -> None:
        stale = delete(vectors).where(vectors.c.class_id == bindparam("target"), vectors.c.source == bindparam("old"))
        self._change(stale, [{"target": class_id, "old": source} for class_id, source in keys])

    def _change(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self._connection.execute(statement, rows)
            self._changed = True
