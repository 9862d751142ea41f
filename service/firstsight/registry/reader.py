"""Queries on one collection."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, select

from firstsight.classes import Description, name_key
from firstsight.errors import NotFoundError
from firstsight.registry.records import Changes, Head, StoredClass, Thresholds, VectorKey
from firstsight.registry.schema import classes, collections, examples, revisions, vectors

T = TypeVar("T")

HEADS = select(collections, revisions.c.stamp).join(
    revisions, (revisions.c.collection == collections.c.key) & (revisions.c.revision == collections.c.revision)
)
# Asked before every classification, so it is built once.
HEAD = HEADS.where(collections.c.key == bindparam("key"))


def to_head(row: Row[Any]) -> Head:
    return Head(row.revision, row.stamp, Thresholds.model_validate_json(row.thresholds))


def batches(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Few enough at a time for the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


class Reader:
    """A collection that does not exist reads as an empty one."""

    def __init__(self, connection: Connection, collection: str) -> None:
        self._connection = connection
        self._name = collection
        self._key = name_key(collection)
        self._own = classes.c.collection == self._key
        self._live = self._own & classes.c.key.is_not(None)

    def head(self) -> Head:
        row = self._connection.execute(HEAD, {"key": self._key}).first()
        return to_head(row) if row else Head()

    def find(self, keys: Iterable[str]) -> dict[str, StoredClass]:
        """Those of the classes with these name keys that exist."""
        found = (self._classes(self._own & classes.c.key.in_(batch)) for batch in batches(list(keys)))
        return {stored.description.key: stored for batch in found for stored in batch}

    def get(self, name: str) -> StoredClass:
        for stored in self.find([name_key(name)]).values():
            return stored
        raise NotFoundError(f"The collection {self._name!r} has no class {name!r}.")

    def keys(self) -> set[str]:
        return set(self._connection.scalars(select(classes.c.key).where(self._live)))

    def count(self, search: str = "") -> int:
        return self._count(select(classes.c.id).where(self._matching(search)))

    def page(self, search: str = "", offset: int = 0, limit: int | None = None) -> list[StoredClass]:
        """Classes whose name contains `search`, in order of name."""
        ids = select(classes.c.id).where(self._matching(search)).order_by(classes.c.key).offset(offset).limit(limit)
        return self._classes(classes.c.id.in_(ids.correlate(None)))

    def count_examples(self) -> int:
        return self._count(select(examples.c.id).join(classes).where(self._own))

    def example_page(self, offset: int, limit: int) -> list[tuple[str, str]]:
        """The id and the class's name of each example."""
        query = select(examples.c.id, classes.c.description).join(classes).where(self._own)
        query = query.order_by(classes.c.key, examples.c.revision, examples.c.id).offset(offset).limit(limit)
        return [(id_, Description.model_validate_json(text).name) for id_, text in self._connection.execute(query)]

    def example_owner(self, example_id: str) -> StoredClass:
        owner = select(examples.c.class_id).where(examples.c.id == example_id)
        for stored in self._classes(self._own & classes.c.id.in_(owner.correlate(None))):
            return stored
        raise self._no_example(example_id)

    def photo(self, example_id: str) -> bytes:
        query = select(examples.c.photo).join(classes).where(self._own, examples.c.id == example_id)
        photo: bytes | None = self._connection.scalar(query)
        if photo is None:
            raise self._no_example(example_id)
        return photo

    def changes(self, since: Head, fingerprint: str) -> Changes:
        """What a reader at `since` lacks, with the vectors that one bundle has stored for it."""
        known = select(revisions.c.stamp).filter_by(collection=self._key, revision=since.revision)
        complete = self._connection.scalar(known) != since.stamp
        changed = self._own & (classes.c.revision > (0 if complete else since.revision))
        removed = self._connection.scalars(select(classes.c.id).where(changed, classes.c.key.is_(None))).all()
        stored = self._classes(changed & classes.c.key.is_not(None))
        return Changes(self.head(), complete, stored, list(removed), self._vectors(changed, fingerprint))

    def _classes(self, condition: ColumnElement[bool]) -> list[StoredClass]:
        photos: dict[str, dict[str, str]] = defaultdict(dict)
        query = select(examples.c.class_id, examples.c.id, examples.c.digest).join(classes).where(condition)
        for class_id, id_, digest in self._connection.execute(query.order_by(examples.c.revision, examples.c.id)):
            photos[class_id][id_] = digest
        rows = self._connection.execute(select(classes).where(condition).order_by(classes.c.key))
        return [
            StoredClass(row.id, Description.model_validate_json(row.description), row.revision, photos[row.id])
            for row in rows
        ]

    def _vectors(self, condition: ColumnElement[bool], fingerprint: str) -> dict[VectorKey, bytes]:
        query = select(vectors).join(classes).where(condition, vectors.c.fingerprint == fingerprint)
        return {(row.class_id, row.source): row.data for row in self._connection.execute(query)}

    def _matching(self, search: str) -> ColumnElement[bool]:
        return self._live & classes.c.key.contains(name_key(search), autoescape=True) if search else self._live

    def _count(self, query: Select[Any]) -> int:
        return self._connection.scalar(select(func.count()).select_from(query.subquery())) or 0

    def _no_example(self, example_id: str) -> NotFoundError:
        return NotFoundError(f"The collection {self._name!r} has no example {example_id!r}.")
