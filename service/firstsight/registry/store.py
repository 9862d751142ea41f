"""The registry as a whole: a reader or a writer for any collection."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, func, select

from firstsight.classes import name_key
from firstsight.errors import NotFoundError
from firstsight.registry.database import Database
from firstsight.registry.reader import HEADS, Reader, to_head
from firstsight.registry.records import DEFAULT_COLLECTION, CollectionSummary, Head, Thresholds
from firstsight.registry.schema import classes, collections
from firstsight.registry.writer import Writer


class Registry:
    def __init__(self, location: str) -> None:
        self.database = Database(location)
        try:
            self.database.migrate()
        except BaseException:
            self.close()
            raise

    def head(self, collection: str) -> Head:
        """One statement and no transaction: the cost of asking whether anything changed."""
        with self.database.check() as connection:
            return Reader(connection, collection).head()

    def heads(self) -> dict[str, Head]:
        """Of every collection, by its name's key."""
        with self.database.check() as connection:
            return {row.key: to_head(row) for row in connection.execute(HEADS)}

    @contextmanager
    def read(self, collection: str) -> Iterator[Reader]:
        with self.database.snapshot() as connection:
            yield Reader(connection, collection)

    @contextmanager
    def write(self, collection: str) -> Iterator[Writer]:
        """All of the block's changes are on disk when it ends, or none is."""
        with self.database.transaction() as connection:
            writer = Writer(connection, collection)
            yield writer
            writer.commit()

    def collections(self) -> list[CollectionSummary]:
        size = select(func.count(classes.c.key)).where(classes.c.collection == collections.c.key).scalar_subquery()
        with self.database.snapshot() as connection:
            rows = connection.execute(select(collections, size.label("size")).order_by(collections.c.key))
            return [
                CollectionSummary(row.name, row.revision, row.size, Thresholds.model_validate_json(row.thresholds))
                for row in rows
            ]

    def drop(self, collection: str) -> None:
        """Delete a collection. The default one is emptied instead, or the next start would seed it again."""
        if name_key(collection) == DEFAULT_COLLECTION:
            with self.write(collection) as writer:
                writer.remove(writer.page())
                writer.set_thresholds(Thresholds())
            return
        with self.database.transaction() as connection:
            if not connection.execute(delete(collections).filter_by(key=name_key(collection))).rowcount:
                raise NotFoundError(f"There is no collection {collection!r}.")
            connection.commit()

    def close(self) -> None:
        self.database.close()
