"""The registry's one implementation, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from firstsight import limits
from firstsight.classes import Description
from firstsight.errors import InvalidError, TooLargeError, UnavailableError
from firstsight.registry import schema
from firstsight.registry import writer as writing
from firstsight.registry.records import Head
from firstsight.registry.store import Registry


@pytest.fixture
def registry(database):
    with closing(Registry(database)) as opened:
        yield opened


def add(registry, *names, collection="c"):
    with registry.write(collection) as writer:
        added = writer.add([Description(name=name) for name in names])
        writer.store_vectors("bundle", {(each.id, each.description.digest): b"vector" for each in added})
    return added


def changes(registry, since):
    with registry.read("c") as reader:
        return reader.changes(since, "bundle")


def layout(connection):
    found = inspect(connection)
    return {
        table: [
            [column | {"type": repr(column["type"])} for column in found.get_columns(table)],
            *(read(table) for read in (found.get_pk_constraint, found.get_foreign_keys, found.get_indexes)),
        ]
        for table in set(found.get_table_names()) - {"alembic_version"}
    }


def test_the_migrations_give_exactly_the_declared_schema(registry):
    with registry.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        # Alembic's own comparison passes over primary keys and collations.
        migrated = layout(connection)
        schema.metadata.drop_all(connection)
        schema.metadata.create_all(connection)
        assert migrated == layout(connection)


def test_a_database_of_a_newer_release_is_refused_and_left_alone(registry, database):
    add(registry, "kept")
    with registry.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
        connection.commit()
    with pytest.raises(InvalidError, match="newer firstsight"):
        Registry(database)
    assert len(changes(registry, Head()).classes) == 1


def test_a_reader_is_given_only_what_changed(registry):
    _, gone, _ = add(registry, "a", "b", "c")
    known = registry.head("c")
    [new] = add(registry, "d")
    with registry.write("c") as writer:
        writer.remove([gone])
    found = changes(registry, known)
    assert (found.complete, found.classes, found.removed) == (False, [new], [gone.id])
    assert [class_id for class_id, _ in found.vectors] == [new.id]


def test_a_reader_that_is_behind_the_oldest_tombstone_is_given_everything(registry, monkeypatch):
    monkeypatch.setattr(writing, "REMEMBERED_REVISIONS", 2)
    gone = add(registry, "gone")
    known = registry.head("c")
    with registry.write("c") as writer:
        writer.remove(gone)
    for name in "abcd":
        add(registry, name)
    found = changes(registry, known)
    assert (found.complete, [each.description.name for each in found.classes]) == (True, list("abcd"))


def test_a_read_sees_one_moment(registry):
    add(registry, "a")
    with registry.read("c") as reader:
        assert reader.head().revision == 1
        add(registry, "b")
        assert reader.keys() == {"a"}


def test_concurrent_first_writes_to_a_collection_each_get_a_revision(registry):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda number: add(registry, str(number)), range(24)))
    assert sorted(each.revision for [each] in added) == list(range(1, 25))


def test_a_write_past_a_limit_on_counts_changes_nothing(registry, monkeypatch):
    for limit in ("CLASSES_PER_COLLECTION", "EXAMPLES_PER_COLLECTION", "COLLECTIONS"):
        monkeypatch.setattr(limits, limit, 2)
    owner, _ = add(registry, "a", "b")
    add(registry, "a", collection="second")
    before = registry.collections()
    with pytest.raises(TooLargeError, match="2 classes"):
        add(registry, "c")
    with pytest.raises(TooLargeError, match="2 examples"), registry.write("c") as writer:
        writer.add_examples(owner, [b"1", b"2", b"3"])
    with pytest.raises(TooLargeError, match="2 collections"):
        add(registry, "a", collection="third")
    assert registry.collections() == before


def test_a_class_that_could_not_be_read_back_is_not_stored(registry):
    with pytest.raises(ValueError, match="300"), registry.write("c") as writer:
        writer.add([Description.model_construct(name="x" * 301)])
    assert changes(registry, Head()).classes == []


def test_a_write_is_not_acknowledged_into_an_sqlite_file_that_was_deleted(tmp_path):
    with closing(Registry(str(tmp_path / "registry.db"))) as registry:
        add(registry, "a")
        for file in tmp_path.iterdir():
            file.unlink()
        with pytest.raises(UnavailableError):
            add(registry, "b")
